# Each .cpp file in this folder is a program; the `caffe` command has a folder of its own.
function(caffe_add_tool target name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE caffe caffe_private)
  install(TARGETS ${target} RUNTIME DESTINATION bin)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  caffe_add_tool(${name} ${name} ${source})
endforeach()

file(GLOB command_sources CONFIGURE_DEPENDS command/*.cpp)
if(command_sources)
  caffe_add_tool(caffe_command caffe ${command_sources})
endif()
