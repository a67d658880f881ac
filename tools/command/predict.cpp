// caffe predict
#include <fmt/ranges.h>

#include <filesystem>
#include <iostream>
#include <optional>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/input_files.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/net/net_impl.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "model_flags.hpp"
#include "net_flags.hpp"
#include "output_flags.hpp"
#include "prediction_files.hpp"

DEFINE_uint32(top, 5, "How many classes to print for each image.");
DEFINE_double(threshold, 0.5, "The lowest score of a detection that is printed.");

namespace caffe::tools {
namespace {

constexpr Index kUsualPredictionBatch = 16;

std::vector<std::string> NamedPictures() {
  if (Operands().empty()) throw ConfigError("no image was given. Add -help for more");
  std::vector<std::string> paths;
  for (const std::string& operand : Operands()) {
    std::error_code absent;
    const std::vector<std::string> found = std::filesystem::is_directory(operand, absent)
                                               ? io::ListPictures(operand)
                                               : std::vector{operand};
    if (found.empty()) throw FileError("{}: has no pictures, nor have its subfolders", operand);
    paths.insert(paths.end(), found.begin(), found.end());
  }
  for (const std::string& path : paths) io::RequireNotInput(FLAGS_json, path);
  return paths;
}

/// Says how pictures will be prepared, and warns if that is only an assumption.
void SettlePreprocessing(const TrainedModel& model, Net<float>& net) {
  const Shape input = PictureInputOf(net);
  DescribeByFlags(net);
  ModelDescription description = net.impl().graph().description;
  if (description.has_preprocessing()) {
    LOG(INFO) << "Pictures: " << Summarize(description.preprocessing(), input[1]) << ".";
    return;
  }
  if (model.source.ends_with(".onnx"))
    *description.mutable_preprocessing() = CustomOfPyTorch(input[1]);
  StretchTo(input, *description.mutable_preprocessing());
  LOG(WARNING)
      << "The weights do not say how pictures are prepared, so this is assumed: "
      << Summarize(description.preprocessing(), input[1])
      << ". If training did otherwise, the results are wrong: give -mean, -scale and -rgb.";
  net.impl().Describe(std::move(description));
}

/// Prints each picture's findings, and keeps what -json and -output ask for.
class PredictionReport {
 public:
  PredictionReport(const Predictor& predictor, const std::vector<std::string>& paths)
      : predictor_(predictor) {
    if (FLAGS_output.empty()) return;
    if (predictor.task() == Predictor::Task::kClassify) {
      throw ConfigError("-output draws boxes and masks, but this net gives classes. Use -json");
    }
    drawn_.emplace(FLAGS_output, paths);
  }

  void Add(const std::string& path, const Prediction& prediction) {
    if (!FLAGS_json.empty()) objects_.push_back(JsonOfPrediction(path, prediction, predictor_));
    if (!prediction.error.empty()) {
      std::cerr << "error: " << prediction.error << '\n';
      ++failures_;
      return;
    }
    if (FLAGS_json != "-")
      std::cout << LinesOfPrediction(path, prediction, predictor_) << std::flush;
    if (drawn_) drawn_->Write(path, prediction, predictor_);
  }

  void Finish(size_t pictures) const {
    const std::string json = fmt::format("[\n{}\n]\n", fmt::join(objects_, ",\n"));
    if (FLAGS_json == "-") {
      std::cout << json << std::flush;
    } else if (!FLAGS_json.empty()) {
      WriteFile(FLAGS_json, json);
    }
    if (failures_ > 0) throw FileError("{} of {} images were not read", failures_, pictures);
  }

 private:
  const Predictor& predictor_;
  std::optional<DrawnPictures> drawn_;
  std::vector<std::string> objects_;
  int failures_ = 0;
};

void PredictImages() {
  const TrainedModel model = ReadNamedModel();
  const std::vector<std::string> paths = NamedPictures();
  if (!FLAGS_json.empty() && FLAGS_json != "-") CheckWritable(FLAGS_json);
  const Index batch =
      EvenBatch(std::ssize(paths), IsFlagGiven("batch") ? FLAGS_batch : kUsualPredictionBatch);
  ChooseDevice();
  const std::unique_ptr<Net<float>> net = BuildTrainedNet(model);
  SettlePreprocessing(model, *net);
  Predictor predictor(*net, {FLAGS_top, FLAGS_threshold, batch});
  PredictionReport report(predictor, paths);
  for (auto path = paths.begin(); path != paths.end();) {
    std::vector<PictureFile> files;
    while (path != paths.end() && std::ssize(files) < predictor.batch()) files.push_back({*path++});
    const std::vector<Prediction> predictions = predictor.Predict(files);
    for (size_t i = 0; i < files.size(); ++i) report.Add(files[i].path, predictions[i]);
  }
  report.Finish(paths.size());
}

}  // namespace

Command PredictCommand() {
  return {"predict",
          "Prints the best classes, the detections or the classes of a mask, for each picture.",
          "-weights FILE [-model FILE] [-json FILE] [-output FOLDER] PICTURE|FOLDER...",
          {"weights", "model",     "top",     "threshold", "json",  "output",     "batch",
           "labels",  "rgb",       "mean",    "scale",     "std",   "short_side", "gpu",
           "engine",  "precision", "threads", "level",     "stage", "plugin"},
          PredictImages,
          "caffe predict -weights tuned/best.caffemodel -top 1 new_photos",
          true};
}

}  // namespace caffe::tools
