# The examples see only what a user's project sees: the public headers and the library.
add_executable(classify cpp_inference/classify.cpp)
target_link_libraries(classify PRIVATE caffe)

add_library(sine_layer MODULE plugin_layer/sine_layer.cpp)
target_link_libraries(sine_layer PRIVATE caffe)
