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
  file(CREATE_LINK ${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.bin SYMBOLIC)  # As in Caffe's build.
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

if(NOT SKBUILD)
  file(GLOB plugin_schema_sources CONFIGURE_DEPENDS plugin_schema/*.cpp)
  add_executable(caffe_plugin_schema ${plugin_schema_sources})
  add_executable(Caffe::caffe_plugin_schema ALIAS caffe_plugin_schema)
  target_include_directories(caffe_plugin_schema PRIVATE ../include ../src)
  target_link_libraries(caffe_plugin_schema PRIVATE
    protobuf::libprotobuf fmt::fmt ZLIB::ZLIB Boost::headers)
endif()
