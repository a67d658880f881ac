find_package(GTest REQUIRED)

set(CAFFE_TEST_GLOB "*_test.cpp" CACHE STRING "The test files to build, as globs under tests/")
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS support/*.cpp ${CAFFE_TEST_GLOB})
add_executable(test_all ${test_sources})
set_target_properties(test_all PROPERTIES
  SUFFIX .testbin RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_include_directories(test_all PRIVATE .)
target_link_libraries(test_all PRIVATE caffe caffe_private GTest::gtest)
target_precompile_headers(test_all PRIVATE <gtest/gtest.h> <caffe/proto/caffe.pb.h> <fmt/format.h>)
# Test bodies are compiled once and run once.
target_compile_options(test_all PRIVATE -O0)

add_dependencies(test_all classify sine_layer learned_swish_layer roll_layer)
set_property(SOURCE compat/examples_test.cpp PROPERTY COMPILE_DEFINITIONS
  CAFFE_EXAMPLE_SOURCES="${PROJECT_SOURCE_DIR}/examples"
  CAFFE_EXAMPLE_BUILDS="${PROJECT_BINARY_DIR}/examples")

add_dependencies(test_all caffe_command)
set_property(SOURCE support/command.cpp PROPERTY COMPILE_DEFINITIONS
  CAFFE_TOOLS_FOLDER="${PROJECT_BINARY_DIR}/tools")

add_library(wrong_layer MODULE verify/wrong_layer.cpp)
target_link_libraries(wrong_layer PRIVATE caffe)
target_compile_options(wrong_layer PRIVATE -O0)
add_dependencies(test_all wrong_layer)
set_property(SOURCE verify/verify_test.cpp PROPERTY COMPILE_DEFINITIONS
  CAFFE_WRONG_LAYER="${CMAKE_CURRENT_BINARY_DIR}/libwrong_layer.so")

if(NOT CPU_ONLY)
  set(mock_folder ${CMAKE_CURRENT_BINARY_DIR}/mock_driver)
  add_library(mock_driver MODULE runtime/mock_driver.cpp)
  target_include_directories(mock_driver SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
  target_compile_definitions(mock_driver PRIVATE CL_TARGET_OPENCL_VERSION=120)
  set_target_properties(mock_driver PROPERTIES
    OUTPUT_NAME nvidia-opencl SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${mock_folder})
  file(WRITE ${mock_folder}/nvidia.icd "libnvidia-opencl.so.1\n")
  add_dependencies(test_all mock_driver caffe_compiler)
  set_property(SOURCE runtime/platforms_test.cpp PROPERTY COMPILE_DEFINITIONS
    CAFFE_MOCK_DRIVER_FOLDER="${mock_folder}")
endif()

set_property(SOURCE reliability/stored_files_test.cpp PROPERTY COMPILE_DEFINITIONS
  CAFFE_STORED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/reliability/stored")

add_subdirectory(fuzz)
if(test_sources MATCHES "/fuzz/")
  target_link_libraries(test_all PRIVATE fuzz_targets)
endif()

set(CAFFE_TEST_DEVICE "" CACHE STRING "The OpenCL device for `make runtest`; by default 0, if any")
add_custom_target(runtest COMMAND test_all ${CAFFE_TEST_DEVICE} USES_TERMINAL)
add_test(NAME test_all COMMAND test_all --gtest_brief=1 ${CAFFE_TEST_DEVICE})
