# Each .cpp file in this folder is a program; the `caffe` command has a folder of its own.
function(caffe_add_tool target name)
  if(SKBUILD)
    # A wheel's tools run inside its interpreter: see python/caffe/_launcher.py.
    add_library(${target} MODULE ${ARGN})
    set_target_properties(${target} PROPERTIES PREFIX "")
  else()
    add_executable(${target} ${ARGN})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE caffe caffe_private)
  install(TARGETS ${target} DESTINATION bin)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  caffe_add_tool(${name} ${name} ${source})
endforeach()

foreach(name convert_annoset convert_imageset)
  target_sources(${name} PRIVATE converter/image_set.cpp)
endforeach()

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS command/*.cpp)
caffe_add_tool(caffe_command caffe ${command_sources})
