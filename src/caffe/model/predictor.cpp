#include "caffe/model/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/ops/detect/detection.hpp"

namespace caffe {
namespace {

const Shape& ShapeOfBlob(const Blob<float>& blob) { return blob.variable().shape(); }

bool UsesBatchStatistics(const Node& node) {
  const LayerParameter& layer = node.layer->layer_param();
  const BatchNormParameter& norm = layer.batch_norm_param();
  if (layer.type() == "BN") return layer.bn_param().bn_mode() != BNParameter::INFERENCE;
  return layer.type() == "BatchNorm" &&
         (norm.has_use_global_stats() ? !norm.use_global_stats() : layer.phase() == TRAIN);
}

/// What is not a number comes last.
void RankFindings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::isnan(finding.score) ? -INFINITY : finding.score;
  });
}

/// For each of a picture's pixels along one axis, the cell that covers it, or -1. The cells divide
/// the window from `low` to `high` evenly.
std::vector<Index> CellsOfPixels(int pixels, double low, double high, Index cells) {
  std::vector<Index> result(pixels);
  for (int i = 0; i < pixels; ++i) {
    const double share = ((i + 0.5) / pixels - low) / (high - low);
    const auto cell = static_cast<Index>(share * static_cast<double>(cells));
    result[i] = share < 0 || cell >= cells ? -1 : cell;
  }
  return result;
}

/// `planes` is one picture's result: labels themselves, one probability, or a score for each class.
std::vector<int> LabelsOfCells(std::span<const float> planes, Index cells, bool holds_labels) {
  std::vector<int> labels(cells);
  for (Index cell = 0; cell < cells; ++cell) {
    if (holds_labels) {
      labels[cell] = static_cast<int>(planes[cell]);
    } else if (std::ssize(planes) == cells) {
      labels[cell] = planes[cell] > 0.5F ? 1 : 0;
    } else {
      for (int label = 1; label * cells < std::ssize(planes); ++label) {
        if (planes[label * cells + cell] > planes[labels[cell] * cells + cell])
          labels[cell] = label;
      }
    }
  }
  return labels;
}

void NoteFailure(Prediction& prediction, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    prediction.error = error.what();
  }
}

}  // namespace

Index EvenBatch(Index pictures, Index most) {
  if (most < 1) throw ConfigError("the batch is {}, but must be at least 1", most);
  return pictures == 0 ? 1 : CeilDiv(pictures, CeilDiv(pictures, most));
}

Shape PictureInputOf(const Net<float>& net) {
  const std::string& source = net.impl().graph().source;
  if (net.num_inputs() != 1 || net.top_vecs().back().empty()) {
    throw ConfigError("{}: needs one input, of which it has {}, and a result. Use a deploy net",
                      source, net.num_inputs());
  }
  const Shape& shape = ShapeOfBlob(*net.input_blobs()[0]);
  if (!IsBatchOfPictures(shape)) {
    throw ConfigError("{}: the net's input is {}, not a batch of grey or colour images", source,
                      shape);
  }
  return shape;
}

Preprocessor PreprocessorOf(const Net<float>& net) {
  const Shape input = PictureInputOf(net);
  const NetGraph& graph = net.impl().graph();
  if (!graph.description.has_preprocessing()) {
    throw ConfigError(
        "{}: the weights do not say how pictures are prepared. `caffe export` with -mean, -scale "
        "and -rgb writes a copy that does",
        graph.source);
  }
  Preprocessing settings = graph.description.preprocessing();
  FitToInput(input, settings);
  return {settings, input[1]};
}

Predictor::Predictor(Net<float>& net, const Limits& limits)
    : net_(net),
      limits_(limits),
      stated_input_(PictureInputOf(net)),
      preprocessor_(PreprocessorOf(net)),
      last_type_(net.layers().back()->layer_param().type()),
      result_(*net.top_vecs().back()[0]) {
  const Shape picture = stated_input_.Axes(1, 4);
  const bool mixes = std::ranges::any_of(net.impl().graph().nodes, UsesBatchStatistics);
  batch_ = mixes ? 1 : limits.batch;
  if (!Accepts(batch_, picture)) batch_ = Accepts(1, picture) ? 1 : stated_input_[0];
  Reshape(batch_, picture);
  task_ = WithContext(net.impl().graph().source, [&] { return FindTask(); });
}

void Predictor::Reshape(Index batch, const Shape& picture) {
  const Shape shape = Shape{batch}.Append(picture);
  Blob<float>& input = *net_.input_blobs()[0];
  if (ShapeOfBlob(input) == shape) return;
  input.Reshape(std::vector<int>(shape.begin(), shape.end()));
  net_.Reshape();
}

bool Predictor::Accepts(Index batch, const Shape& picture) {
  try {
    Reshape(batch, picture);
  } catch (const ConfigError&) {
    return false;
  }
  const bool detects = last_type_ == "DetectionOutput";
  const Shape& rows = ShapeOfBlob(detects ? *net_.bottom_vecs().back()[0] : result_);
  return rows.rank() > 0 && rows[0] == batch;
}

Predictor::Task Predictor::FindTask() const {
  if (last_type_ == "DetectionOutput") return Task::kDetect;
  const Shape& shape = ShapeOfBlob(result_);
  const bool has_rows = shape.rank() >= 2 && shape[0] == batch_ && shape.count() > 0;
  const bool classifies = has_rows && shape.count(2) == 1;
  const bool has_labels = last_type_ == "ArgMax" || last_type_ == "Sigmoid";
  if (!classifies && !(has_rows && shape.rank() == 4 && (shape[1] > 1 || has_labels))) {
    throw ConfigError(
        "the last layer gives {}, not one score for each class, a mask's scores, or detections",
        shape);
  }
  const int names = net_.impl().graph().description.class_name_size();
  // Fewer are no mistake: a head for ImageNet can be trained on some classes as it is.
  if (shape[1] > 1 && names > shape[1]) {
    throw ConfigError("there are names for {} classes, but the net scores {}", names, shape[1]);
  }
  return classifies ? Task::kClassify : Task::kSegment;
}

std::string Predictor::NameOf(int label) const {
  const auto& names = net_.impl().graph().description.class_name();
  return label >= 0 && label < names.size() ? names[label] : std::to_string(label);
}

std::vector<Prediction> Predictor::Predict(std::span<const PictureFile> files) {
  std::vector<Prediction> predictions(files.size());
  for (Index first = 0; first < std::ssize(files); first += batch_) {
    std::vector<std::optional<Preprocessor::Opened>> opened(
        std::min(batch_, std::ssize(files) - first));
    opening_.Run(std::ssize(opened), [&](Index i) {
      NoteFailure(predictions[first + i],
                  [&] { opened[i] = preprocessor_.Open(files[first + i]); });
    });
    std::vector<Sample> alike;
    for (Index i = 0; i < std::ssize(opened); ++i) {
      if (!opened[i]) continue;
      if (!alike.empty() && alike[0].picture.result != opened[i]->result) {
        RunBatch(std::exchange(alike, {}));
      }
      alike.push_back({std::move(*opened[i]), &predictions[first + i]});
    }
    if (!alike.empty()) RunBatch(alike);
  }
  return predictions;
}

void Predictor::RunBatch(std::span<const Sample> samples) {
  WithContext(samples[0].picture.picture.name(),
              [&] { Reshape(batch_, samples[0].picture.result); });
  // A short batch is filled up, which costs less than planning the net again.
  const Tensor input = net_.input_blobs()[0]->variable().data().WriteHost();
  std::ranges::fill(input.host<float>(), 0.0F);
  preparing_.Run(std::ssize(samples), [&](Index row) {
    NoteFailure(*samples[row].prediction,
                [&] { preprocessor_.Apply(samples[row].picture, input.Slice(row, 1)); });
  });
  net_.Forward();
  for (Index row = 0; row < std::ssize(samples); ++row) {
    Prediction& prediction = *samples[row].prediction;
    if (!prediction.error.empty()) continue;
    prediction.size = samples[row].picture.size;
    if (task_ == Task::kClassify) ReadClasses(row, prediction);
    if (task_ == Task::kDetect) ReadDetections(row, samples[row]);
    if (task_ == Task::kSegment) ReadMask(row, samples[row]);
    RankFindings(prediction.findings);
    if (task_ != Task::kDetect && std::ssize(prediction.findings) > limits_.top) {
      prediction.findings = {prediction.findings.begin(),
                             prediction.findings.begin() + limits_.top};
    }
  }
}

void Predictor::ReadClasses(Index row, Prediction& prediction) const {
  const Index classes = ShapeOfBlob(result_)[1];
  const float* const scores = result_.cpu_data() + row * classes;
  for (int label = 0; label < classes; ++label) {
    prediction.findings.push_back({.label = label, .score = scores[label]});
  }
}

void Predictor::ReadDetections(Index row, const Sample& sample) const {
  const Preprocessor::Opened& picture = sample.picture;
  const bool is_in_shares =
      net_.layers().back()->layer_param().detection_output_param().normalized_bbox();
  const auto frame_of = [](Index height, Index width) {
    return ops::Box<double>{0, 0, static_cast<double>(width), static_cast<double>(height)};
  };
  for (const auto& found : ops::ReadDetections(result_.variable().data().ReadHost())) {
    if (found.image != row || found.label < 0 || found.score < limits_.threshold) continue;
    const ops::Box<double> shares =
        is_in_shares ? found.box
                     : ops::BoxWithin(frame_of(picture.result[1], picture.result[2]), found.box);
    const ops::Box<double> box = BoxInFrame(frame_of(picture.size.height, picture.size.width),
                                            BoxInFrame(picture.window, shares));
    sample.prediction->findings.push_back({found.label, static_cast<float>(found.score), box});
  }
}

void Predictor::ReadMask(Index row, const Sample& sample) const {
  const Shape& shape = ShapeOfBlob(result_);
  const std::vector<int> labels = LabelsOfCells(
      {result_.cpu_data() + row * shape.count(1), static_cast<size_t>(shape.count(1))},
      shape.count(2), last_type_ == "ArgMax");
  const ops::Box<double>& window = sample.picture.window;
  const io::ImageSize size = sample.picture.size;
  const std::vector<Index> columns = CellsOfPixels(size.width, window[0], window[2], shape[3]);
  std::vector<int>& mask = sample.prediction->mask;
  std::map<int, double> areas;
  double seen = 0;
  for (const Index y : CellsOfPixels(size.height, window[1], window[3], shape[2])) {
    for (const Index x : columns) {
      mask.push_back(x < 0 || y < 0 ? Prediction::kUnseen : labels[y * shape[3] + x]);
      if (mask.back() == Prediction::kUnseen) continue;
      ++areas[mask.back()];
      ++seen;
    }
  }
  for (const auto& [label, area] : areas) {
    sample.prediction->findings.push_back(
        {.label = label, .score = static_cast<float>(area / seen)});
  }
}

}  // namespace caffe
