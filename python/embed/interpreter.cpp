// The plug-in that gives Python layers to programs that are not Python, such as the `caffe`
// command. The layer registry loads it when a net has one, so nothing else links libpython.
#include <Python.h>
#include <dlfcn.h>

#include <mutex>
#include <string>

#include "caffe/base/error.hpp"
#include "caffe/layer.hpp"

namespace caffe::python {
namespace {

/// Extension modules do not link libpython: they expect its symbols to be global.
void ExportInterpreterSymbols() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&Py_InitializeFromConfig), &library);
  dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

/// Starts the interpreter, with the packages of the environment that the build used, for the rest
/// of the process. Leaves the GIL released.
void StartInterpreter() {
  ExportInterpreterSymbols();
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  config.install_signal_handlers = 0;  // Ctrl-C is the program's to handle.
  config.buffered_stdio = 0;           // Nothing would flush at exit.
  PyStatus status = PyConfig_SetBytesString(&config, &config.executable, CAFFE_PYTHON_EXECUTABLE);
  if (PyStatus_Exception(status) == 0) status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  if (PyStatus_Exception(status) != 0) {
    throw ConfigError("cannot start {}: {}", CAFFE_PYTHON_EXECUTABLE,
                      status.err_msg != nullptr ? status.err_msg : "it exited");
  }
  PyEval_SaveThread();
}

/// Importing the package registers the real creator of Python layers in place of the one below.
void ImportPackage() {
  if (Py_IsInitialized() == 0) StartInterpreter();
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject* const module = PyImport_ImportModule("caffe._caffe");
  const bool imported = module != nullptr;
  if (!imported) PyErr_Print();
  Py_XDECREF(module);
  PyGILState_Release(state);
  if (!imported) {
    throw ConfigError("{} cannot import caffe: put its folder on PYTHONPATH",
                      CAFFE_PYTHON_EXECUTABLE);
  }
}

shared_ptr<Layer<float>> CreateFirstPythonLayer(const LayerParameter& param) {
  static std::once_flag imported;
  std::call_once(imported, ImportPackage);
  return LayerRegistry<float>::CreateLayer(param);
}

const LayerRegisterer<float> kPythonRegisterer("Python", CreateFirstPythonLayer);

}  // namespace
}  // namespace caffe::python
