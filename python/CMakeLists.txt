# pycaffe: the extension module, the generated schema, and the plug-in that embeds Python.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.Embed)
find_package(pybind11 2.12 CONFIG REQUIRED HINTS ${Python_SITELIB}/pybind11)

# pybind11's headers take longer to compile than the code: one unit, not optimised.
file(GLOB module_sources CONFIGURE_DEPENDS src/*.cpp)
Python_add_library(_caffe MODULE WITH_SOABI ${module_sources})
target_link_libraries(_caffe PRIVATE caffe caffe_private pybind11::headers)
target_compile_options(_caffe PRIVATE -O0)
set_target_properties(_caffe PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_VISIBILITY_PRESET hidden)
# This one goes through a net's blobs around each call.
set_source_files_properties(src/live_views.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_UNITY_BUILD_INCLUSION ON)

add_custom_command(
  OUTPUT caffe_pb2.py caffe_pb2.pyi
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --python_out . --pyi_out . caffe.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/caffe.proto)

if(SKBUILD)
  # Binding the functions and wrapping a net's blobs are a part of every program's start.
  target_compile_options(_caffe PRIVATE -O1)
  set_target_properties(_caffe PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  add_custom_target(python_schema ALL DEPENDS caffe_pb2.py)
  install(TARGETS _caffe DESTINATION .)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/caffe_pb2.py ${CMAKE_CURRENT_BINARY_DIR}/caffe_pb2.pyi
          DESTINATION proto)
  install(FILES _caffe_launcher.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  # The tools run inside the interpreter, so this only imports the package.
  Python_add_library(caffe_python MODULE embed/interpreter.cpp)
  target_link_libraries(caffe_python PRIVATE caffe caffe_private)
  target_compile_definitions(caffe_python PRIVATE CAFFE_PYTHON_EXECUTABLE="Python")
  set_target_properties(caffe_python PROPERTIES PREFIX lib)
  install(TARGETS caffe_python LIBRARY DESTINATION lib)
  return()
endif()

# Scripts put the checkout's python/ folder on their path, so the package is completed there, with
# links to the build folder that was built last.
set(package ${CMAKE_CURRENT_SOURCE_DIR}/caffe)
set(link ${CMAKE_COMMAND} -E create_symlink)
add_custom_target(pycaffe ALL
  COMMAND ${link} $<TARGET_FILE:_caffe> ${package}/$<TARGET_FILE_NAME:_caffe>
  COMMAND ${link} ${CMAKE_CURRENT_BINARY_DIR}/caffe_pb2.py ${package}/proto/caffe_pb2.py
  COMMAND ${link} ${CMAKE_CURRENT_BINARY_DIR}/caffe_pb2.pyi ${package}/proto/caffe_pb2.pyi
  DEPENDS _caffe caffe_pb2.py caffe_pb2.pyi)

if(Python_Development.Embed_FOUND)
  add_library(caffe_python MODULE embed/interpreter.cpp)
  target_link_libraries(caffe_python PRIVATE caffe caffe_private Python::Python)
  target_compile_definitions(caffe_python PRIVATE CAFFE_PYTHON_EXECUTABLE="${Python_EXECUTABLE}")
  set_target_properties(caffe_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(pycaffe caffe_python)
  install(TARGETS caffe_python LIBRARY DESTINATION lib)
endif()

# The `caffe` command runs this interpreter when there is none beside it.
set_property(SOURCE ${PROJECT_SOURCE_DIR}/tools/command/python_process.cpp
  TARGET_DIRECTORY caffe_command
  PROPERTY COMPILE_DEFINITIONS CAFFE_PYTHON_EXECUTABLE="${Python_EXECUTABLE}")
