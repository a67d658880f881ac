#include "python_layer.hpp"

#include <pybind11/stl.h>

#include <boost/core/null_deleter.hpp>
#include <boost/make_shared.hpp>
#include <map>
#include <vector>

#include "blob_handle.hpp"
#include "caffe/base/error.hpp"
#include "caffe/layers/detection/proposal_advice.hpp"
#include "gil.hpp"
#include "live_views.hpp"
#include "net_lock.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

/// Hands each step to an instance of a subclass of caffe.Layer.
class PythonLayer final : public Layer<float> {
 public:
  using Blobs = std::vector<Blob<float>*>;
  using Layer::Layer;

  PythonLayer(const PythonLayer&) = delete;
  PythonLayer& operator=(const PythonLayer&) = delete;
  ~PythonLayer() override {
    WithGil([this] {
      for (const auto& [blob, handle] : handles_) handle.cast<BlobHandle&>().Expire();
      handles_.clear();
      object_ = py::object();
    });
  }

  const char* type() const override { return "Python"; }
  const py::object& object() const { return object_; }

  void LayerSetUp(const Blobs& bottom, const Blobs& top) override {
    Call(bottom, top, [&] {
      object_ = CreateObject();
      object_.attr("setup")(HandlesFor(bottom), HandlesFor(top));
    });
  }

  void Reshape(const Blobs& bottom, const Blobs& top) override {
    Call(bottom, top, [&] {
      object_.attr("reshape")(HandlesFor(bottom), HandlesFor(top));
      if (!has_adopted_params_) AdoptParams();
    });
  }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    Synchronize();  // So that the wait for the bottoms does not hold the GIL.
    Call(bottom, top, [&] { object_.attr("forward")(HandlesFor(bottom), HandlesFor(top)); });
  }

  void Backward_cpu(const Blobs& top, const std::vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    Synchronize();
    Call(bottom, top,
         [&] { object_.attr("backward")(HandlesFor(top), propagate_down, HandlesFor(bottom)); });
  }

 private:
  py::object CreateObject() const {
    const auto create = py::module_::import("caffe._python_layer").attr("create");
    try {
      return create(py::bytes(layer_param_.SerializeAsString()), HandlesOf(blobs_, nullptr));
    } catch (const py::error_already_set& error) {
      const std::string_view advice = AdviceOnPythonProposal(layer_param_);
      if (advice.empty() || !error.matches(PyExc_ImportError)) throw;
      throw ConfigError("cannot import {}: {}.{}", layer_param_.python_param().module(),
                        py::str(error.value()).cast<std::string>(), advice);
    }
  }

  void Call(const Blobs& bottom, const Blobs& top, const std::function<void()>& work) {
    for (const Blob<float>* blob : bottom) RefreshLiveViews(*blob);
    for (const Blob<float>* blob : top) RefreshLiveViews(*blob);
    for (const auto& param : blobs_) RefreshLiveViews(*param);
    NetLock::CallPython(work);
  }

  /// Takes the parameters that `setup` or the first `reshape` has added.
  void AdoptParams() {
    blobs_.clear();
    for (const py::handle param : object_.attr("blobs")) {
      blobs_.push_back(param.cast<const BlobHandle&>().blob());
    }
    param_propagate_down_.resize(blobs_.size(), true);
    has_adopted_params_ = true;
  }

  py::list HandlesFor(const Blobs& blobs) {
    py::list handles;
    for (Blob<float>* blob : blobs) {
      py::object& handle = handles_[blob];
      if (!handle) handle = py::cast(BlobHandle({blob, boost::null_deleter()}, nullptr));
      handles.append(handle);
    }
    return handles;
  }

  py::object object_;
  /// The net owns the bottoms and tops, and Python may keep their handles for longer.
  std::map<Blob<float>*, py::object> handles_;
  bool has_adopted_params_ = false;
};

}  // namespace

void RegisterPythonLayer() {
  LayerRegistry<float>::AddCreator("Python",
                                   [](const LayerParameter& param) -> shared_ptr<Layer<float>> {
                                     return boost::make_shared<PythonLayer>(param);
                                   });
}

py::object PythonObjectOf(const Layer<float>& layer) {
  const auto* python_layer = dynamic_cast<const PythonLayer*>(&layer);
  return python_layer != nullptr ? python_layer->object() : py::none();
}

}  // namespace caffe::python
