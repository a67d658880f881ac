# What find_package(Caffe) reads. Link the target Caffe::caffe; it brings the headers, and
# definitions such as USE_OPENCV with the libraries that they stand for.
include(${CMAKE_CURRENT_LIST_DIR}/PublicDependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CaffeTargets.cmake)

get_filename_component(_caffe_schema ${CMAKE_CURRENT_LIST_DIR}/../../../include/caffe/proto ABSOLUTE)
set_property(GLOBAL PROPERTY CAFFE_SCHEMA_FILE ${_caffe_schema}/caffe.proto)
set_property(GLOBAL PROPERTY CAFFE_SCHEMA_HEADER ${_caffe_schema}/caffe.pb.h)
include(${CMAKE_CURRENT_LIST_DIR}/CaffePlugin.cmake)

# The names that projects written for Caffe use.
if(NOT TARGET caffe)
  add_library(caffe INTERFACE IMPORTED)
  set_target_properties(caffe PROPERTIES INTERFACE_LINK_LIBRARIES Caffe::caffe)
endif()
set(Caffe_LIBRARIES Caffe::caffe)
get_target_property(Caffe_INCLUDE_DIRS Caffe::caffe INTERFACE_INCLUDE_DIRECTORIES)
get_property(Caffe_DEFINITIONS TARGET Caffe::caffe PROPERTY INTERFACE_COMPILE_DEFINITIONS)
list(TRANSFORM Caffe_DEFINITIONS PREPEND -D)
