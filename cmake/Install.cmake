# Installs the library and, for other projects, its headers, its CMake package and its pkg-config
# file. A wheel takes only the library.
install(TARGETS caffe EXPORT CaffeTargets LIBRARY DESTINATION lib)
if(SKBUILD)
  return()
endif()

install(TARGETS caffe_plugin_schema EXPORT CaffeTargets DESTINATION libexec)
install(DIRECTORY include/caffe DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/include/caffe/proto/caffe.pb.h proto/caffe.proto
        DESTINATION include/caffe/proto)

# Programs for Caffe test these, and with USE_OPENCV expect OpenCV's headers and libraries too.
set(pc_cflags -DCAFFE_VERSION=${PROJECT_VERSION})
foreach(option CPU_ONLY USE_OPENCV USE_LMDB USE_LEVELDB USE_HDF5)
  if(${option})
    list(APPEND pc_cflags -D${option})
  endif()
endforeach()
foreach(flag IN LISTS pc_cflags)
  string(SUBSTRING ${flag} 2 -1 definition)
  target_compile_definitions(caffe INTERFACE $<INSTALL_INTERFACE:${definition}>)
endforeach()
if(USE_OPENCV)
  find_path(OPENCV_HEADERS opencv2/core/mat.hpp PATH_SUFFIXES opencv5 opencv4 REQUIRED)
  list(APPEND pc_cflags -I${OPENCV_HEADERS})
  target_include_directories(caffe INTERFACE $<INSTALL_INTERFACE:${OPENCV_HEADERS}>)
  # Those of the modules that Caffe passes on which this system has.
  foreach(module core imgproc imgcodecs highgui)
    find_library(opencv_${module}_LIBRARY opencv_${module})
    if(opencv_${module}_LIBRARY)
      cmake_path(GET opencv_${module}_LIBRARY PARENT_PATH folder)
      list(APPEND pc_libs -L${folder} -lopencv_${module})
      target_link_libraries(caffe INTERFACE $<INSTALL_INTERFACE:${opencv_${module}_LIBRARY}>)
    endif()
  endforeach()
endif()
list(JOIN pc_cflags " " pc_cflags)
list(JOIN pc_libs " " pc_libs)
configure_file(cmake/caffe.pc.in caffe.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/caffe.pc DESTINATION lib/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(CaffeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT CaffeTargets NAMESPACE Caffe:: DESTINATION lib/cmake/Caffe)
install(FILES cmake/CaffeConfig.cmake cmake/CaffePlugin.cmake cmake/PublicDependencies.cmake
              ${PROJECT_BINARY_DIR}/CaffeConfigVersion.cmake
        DESTINATION lib/cmake/Caffe)
