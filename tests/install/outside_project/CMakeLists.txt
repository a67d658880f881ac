# A project that knows Doppio only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(OutsideProject LANGUAGES CXX)

find_package(Caffe REQUIRED)
pkg_check_modules(caffe_pc REQUIRED IMPORTED_TARGET caffe)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 11)
enable_testing()

list(GET Caffe_INCLUDE_DIRS 0 folder)
file(GLOB_RECURSE headers RELATIVE ${folder} ${folder}/caffe/*.hpp ${folder}/caffe/*.h)
list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n")
file(WRITE ${PROJECT_BINARY_DIR}/all_headers.hpp ${headers})
include_directories(${PROJECT_BINARY_DIR})

# One program under each standard, and in each way to find the library.
foreach(standard 11 14 17 20)
  add_executable(cpp${standard} program.cpp)
  set_target_properties(cpp${standard} PROPERTIES CXX_STANDARD ${standard})
  add_test(NAME cpp${standard}
           COMMAND cpp${standard} $<TARGET_FILE:fork> ${PROJECT_SOURCE_DIR}/fork/net.prototxt)
endforeach()
target_include_directories(cpp11 PRIVATE ${Caffe_INCLUDE_DIRS})
target_compile_options(cpp11 PRIVATE ${Caffe_DEFINITIONS} -pedantic-errors)
target_link_libraries(cpp11 ${Caffe_LIBRARIES})
target_link_libraries(cpp14 PRIVATE caffe)
target_link_libraries(cpp17 PRIVATE PkgConfig::caffe_pc)
target_link_libraries(cpp20 PRIVATE Caffe::caffe)

caffe_add_plugin(fork fork/interp_layer.cpp fork/interp_layer.hpp fork/caffe.proto)
