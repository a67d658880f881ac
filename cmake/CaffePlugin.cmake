# caffe_add_plugin(NAME FILE...) builds libNAME.so, a plug-in for `-plugin` and LoadPlugin. Each FILE
# is taken by its extension:
#
#   .hpp .h   Found as "caffe/..." if it lies under include/caffe, and else as "caffe/layers/FILE",
#             before any header of Doppio's.
#   .proto    A fork's caffe.proto, or the part of one with its own fields and messages. One at most.
#   .cl       Becomes the caffe::KernelSource FILE_cl, in "FILE.cl.hpp".
#   .cu .cuh  Left out. CPU_ONLY is always defined, which hides the CUDA code in the other files.
#   others    Compiled.
#
# NAME is an ordinary target, which may be given more libraries and options.
function(caffe_add_plugin name)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}_generated)
  add_library(${name} MODULE)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${name} PRIVATE Caffe::caffe)
  target_include_directories(${name} BEFORE PRIVATE ${generated})
  target_compile_definitions(${name} PRIVATE CPU_ONLY)
  # A fork's own version of a function that the library has too is the one that its layers call.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic)

  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    cmake_path(GET file FILENAME leaf)
    if(NOT EXISTS "${file}")
      message(FATAL_ERROR "caffe_add_plugin(${name}): there is no file ${file}")
    elseif(leaf MATCHES "\\.(hpp|h)$")
      set(place caffe/layers/${leaf})
      if(file MATCHES ".*/include/(caffe/.+)$")
        set(place ${CMAKE_MATCH_1})
      endif()
      _caffe_write_if_changed("${generated}/${place}" "#include \"${file}\"\n")
    elseif(leaf MATCHES "\\.proto$")
      _caffe_add_plugin_schema(${name} "${file}" "${generated}")
    elseif(leaf MATCHES "\\.cl$")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
      file(READ "${file}" text)
      string(MAKE_C_IDENTIFIER ${leaf} constant)
      _caffe_write_if_changed("${generated}/${leaf}.hpp" "#pragma once
#include \"caffe/launcher.hpp\"
const caffe::KernelSource ${constant} = {\"${leaf}\", R\"kernel(${text})kernel\"};\n")
    elseif(NOT leaf MATCHES "\\.cuh?$")
      target_sources(${name} PRIVATE "${file}")
    endif()
  endforeach()
endfunction()

function(_caffe_write_if_changed path text)
  file(CONFIGURE OUTPUT "${path}" CONTENT "@text@" @ONLY)
endfunction()

# The target NAME_schema makes the headers alone.
function(_caffe_add_plugin_schema name fork generated)
  if(TARGET ${name}_schema)
    message(FATAL_ERROR "caffe_add_plugin(${name}): a plug-in has one .proto file")
  endif()
  string(MAKE_C_IDENTIFIER ${name} id)
  get_property(base GLOBAL PROPERTY CAFFE_SCHEMA_FILE)
  get_property(header GLOBAL PROPERTY CAFFE_SCHEMA_HEADER)
  cmake_path(GET base PARENT_PATH base_folder)
  set(own "${generated}/plugin_${id}")
  add_custom_command(
    OUTPUT "${own}.pb.cc" "${own}.pb.h" "${generated}/caffe.pb.h" "${generated}/caffe/proto/caffe.pb.h"
    COMMAND Caffe::caffe_plugin_schema ${id} "${fork}" "${base}" "${header}" "${generated}"
    COMMAND protobuf::protoc -I "${generated}" -I "${base_folder}" --cpp_out "${generated}" "${own}.proto"
    DEPENDS Caffe::caffe_plugin_schema "${fork}" "${base}" "${header}"
    VERBATIM)
  add_custom_target(${name}_schema DEPENDS "${own}.pb.cc")
  if(TARGET caffe_schema)
    add_dependencies(${name}_schema caffe_schema)
  endif()
  add_dependencies(${name} ${name}_schema)
  target_sources(${name} PRIVATE "${own}.pb.cc")
endfunction()
