# The examples see only what a user's project sees: the public headers and the library.
add_executable(classify cpp_inference/classify.cpp)
target_link_libraries(classify PRIVATE caffe)
add_executable(service serving/service.cpp)
target_link_libraries(service PRIVATE caffe)

caffe_add_plugin(sine_layer plugin_layer/sine_layer.cpp)
caffe_add_plugin(learned_swish_layer
  plugin_layer/learned_swish_layer.cpp plugin_layer/learned_swish.proto)
caffe_add_plugin(roll_layer plugin_layer/roll_layer.cpp plugin_layer/roll.proto plugin_layer/roll.cl)

# Where scripts for Caffe look for these tools.
foreach(path mnist/convert_mnist_data cifar10/convert_cifar_data)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME tool)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  foreach(link ${path} ${path}.bin)
    file(CREATE_LINK ../../tools/${tool} ${CMAKE_CURRENT_BINARY_DIR}/${link} SYMBOLIC)
  endforeach()
endforeach()
