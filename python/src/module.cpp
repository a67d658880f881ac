// caffe._caffe: the settings of a run, and the classes that the package's own wrap.
#include <glog/logging.h>
#include <google/protobuf/descriptor.pb.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "blob_handle.hpp"
#include "caffe/base/atomic_file.hpp"
#include "caffe/config.hpp"
#include "caffe/core/fork.hpp"
#include "caffe/io/plugin_fields.hpp"
#include "caffe/plugin.hpp"
#include "caffe/runtime/device.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "gil.hpp"
#include "model_functions.hpp"
#include "net_handle.hpp"
#include "net_lock.hpp"
#include "python_layer.hpp"
#include "solver_handle.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

using WithoutGil = py::call_guard<ReleasedGil, ForkDelay>;

std::vector<std::string> DeviceNames() {
  std::vector<std::string> names;
  for (const DeviceInfo& device : ListDevices()) {
    names.push_back(device.name + " (" + device.platform + ")");
  }
  return names;
}

/// Each field's full name, and the FileDescriptorProto that has it.
py::list PluginFieldsAndSchemas() {
  py::list fields;
  for (const google::protobuf::FieldDescriptor* field : io::PluginFields()) {
    google::protobuf::FileDescriptorProto schema;
    field->file()->CopyTo(&schema);
    fields.append(
        py::make_tuple(std::string(field->full_name()), py::bytes(schema.SerializeAsString())));
  }
  return fields;
}

void BindSettings(py::module_& module) {
  module.def("set_mode_cpu", [] { Caffe::set_mode(Caffe::CPU); });
  module.def("set_mode_gpu", [] { Caffe::set_mode(Caffe::GPU); });
  module.def("set_device", &Caffe::SetDevice, WithoutGil());
  module.def("set_threads", &Caffe::set_threads);
  module.def("set_precision",
             [](const std::string& name) { Caffe::set_precision(ParsePrecision(name)); });
  module.def("set_engine", [](const std::string& name) { Caffe::set_engine(ParseEngine(name)); });
  module.def("set_random_seed", &Caffe::set_random_seed);
  module.def("solver_count",
             [] { return LaunchedRanks() ? LaunchedRanks()->size() : Caffe::solver_count(); });
  module.def("set_solver_count", &Caffe::set_solver_count);
  module.def("solver_rank",
             [] { return LaunchedRanks() ? LaunchedRanks()->rank() : Caffe::solver_rank(); });
  module.def("local_rank",
             [] { return LaunchedRanks() ? LaunchedRanks()->local_rank() : Caffe::solver_rank(); });
  module.def("set_solver_rank", &Caffe::set_solver_rank);
  module.def("set_multiprocess", &Caffe::set_multiprocess);
  module.def("device_names", &DeviceNames, WithoutGil());
  module.def("synchronize", &Synchronize, WithoutGil());
  py::module_::import("atexit").attr("register")(py::cpp_function(&StopOtherThreads));
  py::module_::import("os").attr("register_at_fork")(
      py::arg("after_in_child") = py::cpp_function(&NetLock::ForgetOtherThreads));
}

void BindError(py::module_& module) {
  static const py::handle kErrorClass =
      py::exception<Error>(module, "Error", PyExc_RuntimeError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      // A message may quote a file's bytes, which need not be UTF-8.
      py::set_error(kErrorClass, py::bytes(error.what()).attr("decode")("utf-8", "replace"));
    }
  });
}

void InitLog(int level, bool to_stderr) {
  FLAGS_minloglevel = level;
  FLAGS_logtostderr = to_stderr;
  // Scripts that parse Caffe's logs expect the date as MMDD.
  FLAGS_log_year_in_prefix = false;
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging("caffe");
}

void BindLog(py::module_& module) {
  // A program that embeds Python has made its own choice.
  if (!google::IsGoogleLoggingInitialized()) InitLog(FLAGS_minloglevel, true);
  module.def("init_log", &InitLog, py::arg("level") = 0, py::arg("stderr") = true);
  module.def("log", [](const std::string& message) { LOG(INFO) << message; });
}

}  // namespace

PYBIND11_MODULE(_caffe, module) {
  module.attr("__version__") = CAFFE_VERSION_STRING;
  BindError(module);
  BindSettings(module);
  BindLog(module);
  BindBlob(module);
  BindNet(module);
  BindSolver(module);
  BindModelFunctions(module);
  RegisterPythonLayer();
  module.def("load_plugin", [](const std::string& path) { LoadPlugin(path); });
  module.def("plugin_fields", &PluginFieldsAndSchemas);
  module.def("write_file", &WriteFile);
  module.def("layer_type_list", &LayerRegistry<float>::LayerTypeList);
}

}  // namespace caffe::python
