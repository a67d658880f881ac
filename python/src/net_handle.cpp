#include "net_handle.hpp"

#include <pybind11/stl.h>

#include <optional>
#include <string>

#include "blob_handle.hpp"
#include "caffe/base/error.hpp"
#include "caffe/layers/postponed_fills.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/net_tuning.hpp"
#include "caffe/net/trained_weights.hpp"
#include "input_arrays.hpp"
#include "python_layer.hpp"
#include "run_arrays.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

using FloatNet = Net<float>;
using NetClass = py::class_<NetHandle>;

/// Borrows the callable: caffe.Net keeps it alive.
class LayerCallback final : public FloatNet::Callback {
 public:
  explicit LayerCallback(py::handle callable) : callable_(callable) {}

 protected:
  void run(int layer) override {
    Synchronize();
    NetLock::CallPython([&] { callable_(layer); });
  }

 private:
  py::handle callable_;
};

std::unique_ptr<NetHandle> OpenNet(const std::string& file, int phase, int level,
                                   const std::vector<std::string>& stages,
                                   const std::optional<std::string>& weights) {
  if (!Phase_IsValid(phase)) throw ConfigError("phase {} is neither TRAIN nor TEST", phase);
  return HandleOfNew([&] {
    PostponedFills fills(weights && phase == TEST);
    auto net = std::make_unique<FloatNet>(file, static_cast<Phase>(phase), level, &stages);
    if (weights) net->CopyTrainedLayersFrom(*weights);
    fills.Finish();
    return net;
  });
}

/// Binds `action(net, arguments...)` as a method that runs through the lock.
template <typename... Arguments, typename Action>
void DefineCall(NetClass& net_class, const char* name, Action action) {
  net_class.def(name, [action](const NetHandle& self, const Arguments&... arguments) {
    self.net_lock->CallLibrary([&] { std::invoke(action, *self.net, arguments...); });
  });
}

/// Binds `query(net, arguments...)`, which reads only what never changes.
template <typename... Arguments, typename Query>
void DefineQuery(NetClass& net_class, const char* name, Query query) {
  net_class.def(name, [query](const NetHandle& self, Arguments... arguments) {
    return std::invoke(query, *self.net, arguments...);
  });
}

void BindNetStructure(NetClass& net_class) {
  DefineQuery(net_class, "name", &FloatNet::name);
  DefineQuery(net_class, "layer_names", &FloatNet::layer_names);
  DefineQuery(net_class, "blob_names", &FloatNet::blob_names);
  DefineQuery(net_class, "blob_loss_weights", &FloatNet::blob_loss_weights);
  DefineQuery(net_class, "input_ids", &FloatNet::input_blob_indices);
  DefineQuery(net_class, "output_ids", &FloatNet::output_blob_indices);
  DefineQuery<int>(net_class, "bottom_ids", &FloatNet::bottom_ids);
  DefineQuery<int>(net_class, "top_ids", &FloatNet::top_ids);
  DefineQuery<int>(net_class, "layer_type",
                   [](const FloatNet& net, int layer) { return net.layers().at(layer)->type(); });
  DefineQuery<int>(net_class, "layer_settings", [](const FloatNet& net, int layer) {
    return py::bytes(net.layers().at(layer)->layer_param().SerializeAsString());
  });
  DefineQuery<int>(net_class, "python_layer", [](const FloatNet& net, int layer) {
    return PythonObjectOf(*net.layers().at(layer));
  });
  net_class.def("blobs",
                [](const NetHandle& self) { return HandlesOf(self.net->blobs(), self.net_lock); });
  net_class.def("layer_params", [](const NetHandle& self, int layer) {
    return HandlesOf(self.net->layers().at(layer)->blobs(), self.net_lock);
  });
}

/// Returns the report's text, and the milliseconds of a pass before and after.
std::tuple<py::bytes, double, double> TuneFromPython(const NetHandle& self, double seconds) {
  TuningReport report;
  self.net_lock->CallLibrary([&] {
    report = TuneNet(self.net->impl(), Context::Current(DataType::kFloat), seconds,
                     NetLock::HandleSignals);
  });
  return {report.ToString(), report.untuned_ms, report.tuned_ms};
}

void BindNetPasses(NetClass& net_class) {
  // Python reads the results next: waiting for them here does not hold the GIL.
  net_class.def("forward", [](const NetHandle& self, int start, int end) {
    float loss = 0;
    self.net_lock->CallLibrary([&] {
      loss = self.net->ForwardFromTo(start, end);
      Synchronize();
    });
    return loss;
  });
  DefineCall<int, int>(net_class, "backward", [](FloatNet& net, int start, int end) {
    net.BackwardFromTo(start, end);
    Synchronize();
  });
  net_class.def("run", &RunOnArrays);
  DefineCall(net_class, "reshape", &FloatNet::Reshape);
  DefineCall(net_class, "clear_param_diffs", &FloatNet::ClearParamDiffs);
  DefineCall<std::vector<std::string>>(net_class, "keep_only", &FloatNet::KeepOnly);
  DefineCall(net_class, "keep_all", &FloatNet::KeepAll);
  net_class.def("__enter__", [](const NetHandle& self) { self.net_lock->BeginTurn(); });
  net_class.def("__exit__", [](const NetHandle& self, const py::args& /*exception*/) {
    self.net_lock->EndTurn();
  });
  net_class.def("tune", &TuneFromPython);
  net_class.def("set_input_arrays", &SetInputArrays, py::arg("index"), py::arg("data"),
                py::arg("labels"));
}

void BindNetWeights(NetClass& net_class) {
  using File = std::string;
  DefineCall<File>(net_class, "copy_from",
                   [](FloatNet& net, const File& file) { net.CopyTrainedLayersFrom(file); });
  DefineCall<File>(net_class, "load_hdf5", &FloatNet::CopyTrainedLayersFromHDF5);
  DefineCall<File>(net_class, "save_hdf5",
                   [](FloatNet& net, const File& file) { net.ToHDF5(file); });
  DefineCall<File>(net_class, "save", [](FloatNet& net, const File& file) {
    SaveWeightsFile(net.impl().graph(), file);
  });
  DefineCall<NetHandle>(net_class, "share_with", [](FloatNet& net, const NetHandle& other) {
    net.ShareTrainedLayersWith(other.net.get());
  });
}

void BindNetCallbacks(NetClass& net_class) {
  for (const auto& [name, add] : {std::pair{"before_forward", &FloatNet::add_before_forward},
                                  std::pair{"after_forward", &FloatNet::add_after_forward},
                                  std::pair{"before_backward", &FloatNet::add_before_backward},
                                  std::pair{"after_backward", &FloatNet::add_after_backward}}) {
    net_class.def(name, [add = add](NetHandle& self, const py::function& callable) {
      auto* callback = self.callbacks.emplace_back(std::make_unique<LayerCallback>(callable)).get();
      self.net_lock->CallLibrary([&] { std::invoke(add, *self.net, callback); });
    });
  }
}

}  // namespace

std::unique_ptr<NetHandle> HandleOfNew(const std::function<std::unique_ptr<Net<float>>()>& make) {
  const auto net_lock = std::make_shared<NetLock>();
  shared_ptr<Net<float>> net;
  net_lock->CallLibrary([&] { net.reset(make().release()); });
  return std::make_unique<NetHandle>(net, net_lock);
}

void BindNet(py::module_& module) {
  NetClass net_class(module, "Net");
  net_class.def(py::init(&OpenNet));
  BindNetStructure(net_class);
  BindNetPasses(net_class);
  BindNetWeights(net_class);
  BindNetCallbacks(net_class);
}

}  // namespace caffe::python
