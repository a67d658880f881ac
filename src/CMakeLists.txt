# The one shared library. Sources are found by folder, so a new file needs no entry here.
set(generated ${PROJECT_BINARY_DIR}/include)

if(NOT CPU_ONLY)
  set(CAFFE_HAS_OPENCL ON)
endif()
foreach(part CLBLAST VIENNACL VKFFT FFTW OPENCV LMDB LEVELDB HDF5)
  set(CAFFE_HAS_${part} ${USE_${part}})
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/cmake/config.hpp.in ${generated}/caffe/config.hpp)

set(schema ${generated}/caffe/proto/caffe.pb.cc)
file(MAKE_DIRECTORY ${generated}/caffe/proto ${CMAKE_CURRENT_BINARY_DIR}/caffe)
# Projects that build against a checkout of Caffe look for the schema's header under build/src.
file(CREATE_LINK ${generated}/caffe/proto ${CMAKE_CURRENT_BINARY_DIR}/caffe/proto SYMBOLIC)
add_custom_command(
  OUTPUT ${schema} ${generated}/caffe/proto/caffe.pb.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --cpp_out ${generated}/caffe/proto caffe.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/caffe.proto)
# ONNX's schema is private, and so is not among the installed headers.
set(onnx_schema ${generated}/caffe/onnx/schema.pb.cc)
add_custom_command(
  OUTPUT ${onnx_schema} ${generated}/caffe/onnx/schema.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${generated} caffe/onnx/schema.proto
  DEPENDS caffe/onnx/schema.proto)
add_custom_target(caffe_schema DEPENDS ${schema} ${onnx_schema})

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS caffe/*.cl caffe/*.clh)
add_custom_command(
  OUTPUT kernel_table.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/caffe -DOUTPUT=kernel_table.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  DEPENDS ${kernels} ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake)

# What code inside the project sees: the private headers and the private dependencies.
add_library(caffe_private INTERFACE)
target_include_directories(caffe_private INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(caffe_private SYSTEM INTERFACE ${generated})
target_link_libraries(caffe_private INTERFACE
  caffe_dependencies protobuf::libprotobuf glog::glog Boost::headers)

add_custom_command(
  OUTPUT schema_constants.cpp
  COMMAND ${CMAKE_COMMAND} -DSCHEMA=${schema} -DOUTPUT=schema_constants.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/DefineSchemaConstants.cmake
  DEPENDS ${schema} ${PROJECT_SOURCE_DIR}/cmake/DefineSchemaConstants.cmake)

add_library(caffe_generated OBJECT ${schema} ${onnx_schema} schema_constants.cpp kernel_table.cpp)
set_target_properties(caffe_generated PROPERTIES UNITY_BUILD OFF)

# The floors that know nothing of the schema, and so compile quickly without a precompiled header.
file(GLOB_RECURSE lower_sources CONFIGURE_DEPENDS
  caffe/base/*.cpp caffe/runtime/*.cpp caffe/core/*.cpp caffe/tuning/*.cpp caffe/ops/*.cpp)
if(CPU_ONLY)
  list(FILTER lower_sources EXCLUDE REGEX "/runtime/opencl/")
endif()
add_library(caffe_lower OBJECT ${lower_sources})
target_compile_options(caffe_lower PRIVATE $<$<CONFIG:Release>:-O3>)
# Loops that are written in vectors need their multiply-adds fused, and nothing that -O3 does.
set(vector_options $<$<NOT:$<CONFIG:Debug,Sanitize>>:-O2> -ffp-contract=fast -fno-math-errno)
# Unrolled, these checks take minutes to compile. AddressSanitizer still sees every access.
list(APPEND vector_options
  "$<$<CONFIG:Sanitize>:-fno-sanitize=fuzzer-no-link,null,alignment,pointer-overflow,object-size>")
set_source_files_properties(
  caffe/core/transpose.cpp caffe/ops/simd/portable.cpp caffe/ops/simd/avx2.cpp caffe/ops/simd/avx512.cpp
  caffe/ops/amx/amx.cpp
  PROPERTIES COMPILE_OPTIONS "${vector_options}" SKIP_UNITY_BUILD_INCLUSION ON)
# Pixels are the same on every processor, so their loops fuse nothing.
set_source_files_properties(caffe/ops/pixels/hsv.cpp caffe/ops/pixels/planes.cpp
  PROPERTIES COMPILE_OPTIONS "${vector_options};-ffp-contract=off" SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB int8_targets CONFIGURE_DEPENDS caffe/ops/int8/host/targets/*.cpp)
set_source_files_properties(${int8_targets}
  PROPERTIES COMPILE_OPTIONS "${vector_options}" SKIP_UNITY_BUILD_INCLUSION ON)
# VkFFT's header is a long generator of kernels, which runs once and is slow to optimise.
set_source_files_properties(caffe/ops/conv/fft/vkfft.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB_RECURSE upper_sources CONFIGURE_DEPENDS
  caffe/graph/*.cpp caffe/io/*.cpp caffe/layers/*.cpp caffe/onnx/*.cpp caffe/net/*.cpp
  caffe/model/*.cpp caffe/solver/*.cpp caffe/verify/*.cpp)
add_library(caffe_upper OBJECT ${upper_sources})
target_precompile_headers(caffe_upper PRIVATE
  <caffe/proto/caffe.pb.h> <glog/logging.h> <boost/shared_ptr.hpp> <fmt/format.h> <span> <optional>)

# Apart, because its public layer classes are named as the built-in layers' own are.
file(GLOB_RECURSE compat_sources CONFIGURE_DEPENDS caffe/compat/*.cpp)
add_library(caffe_compat OBJECT ${compat_sources})

add_library(caffe SHARED)
foreach(part caffe_generated caffe_lower caffe_upper caffe_compat)
  target_link_libraries(${part} PRIVATE caffe_private)
  target_sources(caffe PRIVATE $<TARGET_OBJECTS:${part}>)
  add_dependencies(${part} caffe_schema)
endforeach()
target_link_libraries(caffe
  PUBLIC protobuf::libprotobuf glog::glog gflags PkgConfig::openblas Boost::headers
  PRIVATE $<BUILD_INTERFACE:caffe_dependencies>)
target_include_directories(caffe INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${generated}>
  $<INSTALL_INTERFACE:include>)
# The library's calls of its own functions are direct, and never reach a program's unoptimised copy.
target_link_options(caffe PRIVATE LINKER:-Bsymbolic-functions)
target_compile_features(caffe INTERFACE cxx_std_11)
set_target_properties(caffe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# What CaffeConfig.cmake gives other projects, for the examples and the tests.
add_library(Caffe::caffe ALIAS caffe)
set_property(GLOBAL PROPERTY CAFFE_SCHEMA_FILE ${PROJECT_SOURCE_DIR}/proto/caffe.proto)
set_property(GLOBAL PROPERTY CAFFE_SCHEMA_HEADER ${generated}/caffe/proto/caffe.pb.h)
include(${PROJECT_SOURCE_DIR}/cmake/CaffePlugin.cmake)
