# The program that libcaffe starts to compile kernels side by side (runtime/opencl/compiler_pool.hpp).
add_executable(caffe_compiler main.cpp)
target_link_libraries(caffe_compiler PRIVATE caffe caffe_private)
set_target_properties(caffe_compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS caffe_compiler RUNTIME DESTINATION lib)
