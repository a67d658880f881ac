# The module that libcaffe loads for an image of a type that only OpenCV reads. OpenCV's codecs
# bring over a hundred libraries with them, which no other run should load.
find_library(opencv_imgcodecs_LIBRARY opencv_imgcodecs REQUIRED)
add_library(caffe_opencv MODULE decoder.cpp)
target_link_libraries(caffe_opencv PRIVATE caffe caffe_private ${opencv_imgcodecs_LIBRARY})
set_target_properties(caffe_opencv PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS caffe_opencv LIBRARY DESTINATION lib)
