#include "model_functions.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/description.hpp"
#include "caffe/model/predictor.hpp"
#include "caffe/model/trained_model.hpp"
#include "caffe/net/net_impl.hpp"
#include "net_handle.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

using NamedPicture = std::pair<std::string, std::optional<std::string>>;

std::unique_ptr<NetHandle> LoadTrainedNet(const std::string& model,
                                          const std::vector<std::string>& weights) {
  return HandleOfNew([&] { return BuildTrainedNet(ReadTrainedModel(model, weights)); });
}

std::unique_ptr<NetHandle> ParseSerializedNet(const std::string& serialized) {
  return HandleOfNew([&] {
    NetParameter net;
    if (!net.ParseFromString(serialized)) throw Error("expected a serialized NetParameter");
    return std::make_unique<Net<float>>(net);
  });
}

py::array PreparePicture(const NetHandle& self, const NamedPicture& file) {
  Blob<float> values;
  self.net_lock->CallLibrary([&] {
    const Preprocessor preprocessor = PreprocessorOf(*self.net);
    const Preprocessor::Opened picture = preprocessor.Open({file.first, file.second});
    values.Reshape(std::vector<int>(picture.result.begin(), picture.result.end()));
    preprocessor.Apply(picture, values.variable().data().WriteHost());
  });
  return py::array_t<float>(values.shape(), values.cpu_data());
}

py::tuple TupleOfPrediction(const Prediction& prediction) {
  if (!prediction.error.empty()) throw Error(prediction.error);
  py::list findings;
  for (const Finding& found : prediction.findings) {
    findings.append(py::make_tuple(found.label, found.score, found.box));
  }
  if (prediction.mask.empty()) return py::make_tuple(findings, py::none());
  const std::vector shape = {prediction.size.height, prediction.size.width};
  return py::make_tuple(findings, py::array_t<int>(shape, prediction.mask.data()));
}

py::list PredictPictures(const NetHandle& self, const std::vector<NamedPicture>& pictures,
                         Index top, double threshold, Index batch) {
  std::vector<PictureFile> files;
  files.reserve(pictures.size());
  for (const auto& [name, contents] : pictures) files.push_back({name, contents});
  std::vector<Prediction> predictions;
  self.net_lock->CallLibrary([&] {
    Predictor predictor(*self.net, {top, threshold, EvenBatch(std::ssize(files), batch)});
    predictions = predictor.Predict(files);
  });
  py::list results;
  for (const Prediction& prediction : predictions) results.append(TupleOfPrediction(prediction));
  return results;
}

}  // namespace

void BindModelFunctions(py::module_& module) {
  module.def("load_net", &LoadTrainedNet);
  module.def("parse_net", &ParseSerializedNet);
  module.def("description_of", [](const NetHandle& self) {
    return py::bytes(self.net->impl().graph().description.SerializeAsString());
  });
  module.def("metadata_of", [](const NetHandle& self) {
    return io::MetadataOf(self.net->impl().graph().description);
  });
  module.def("prepare", &PreparePicture);
  module.def("predict", &PredictPictures);
}

}  // namespace caffe::python
