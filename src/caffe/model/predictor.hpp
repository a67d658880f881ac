// Runs a trained net on pictures, and reads classes, boxes or a mask from its result.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "caffe/io/parallel_loop.hpp"
#include "caffe/model/preprocessing.hpp"
#include "caffe/net.hpp"

namespace caffe {

struct Finding {
  int label;
  /// In a mask, the class's share of the pixels that the net saw.
  float score;
  /// Of a detection, in the picture's pixels.
  std::optional<ops::Box<double>> box;
};

struct Prediction {
  /// Why the picture could not be read; the rest is then empty.
  std::string error;
  io::ImageSize size{};
  /// The best first.
  std::vector<Finding> findings;
  /// From a net that scores each pixel: a label for each of the picture's, in rows, or kUnseen.
  std::vector<int> mask;

  static constexpr int kUnseen = -1;
};

/// The smallest batch that takes `pictures` in as few passes as one of `most` would.
Index EvenBatch(Index pictures, Index most);

/// The shape of the net's one input. Throws ConfigError unless that is a batch of pictures.
Shape PictureInputOf(const Net<float>& net);

/// The result is the first top of the net's last layer. The net's description says how pictures
/// are prepared, and names the classes.
class Predictor {
 public:
  enum class Task { kClassify, kDetect, kSegment };
  struct Limits {
    /// The most classes for a picture, but not the most detections.
    Index top;
    /// The lowest score of a detection.
    double threshold;
    /// The most pictures in a pass. A net that allows only one batch size gets that.
    Index batch;
  };

  /// `net` outlives this, and is reshaped. Throws ConfigError if it does not suit.
  Predictor(Net<float>& net, const Limits& limits);

  Task task() const { return task_; }
  Index batch() const { return batch_; }
  /// Its number, if it has no name.
  std::string NameOf(int label) const;
  std::vector<Prediction> Predict(std::span<const PictureFile> files);

 private:
  struct Sample {
    Preprocessor::Opened picture;
    Prediction* prediction;
  };

  /// Whether the net takes a batch of that size, and keeps its pictures apart.
  bool Accepts(Index batch, const Shape& picture);
  void Reshape(Index batch, const Shape& picture);
  Task FindTask() const;
  /// All have one shape, and fit in a batch.
  void RunBatch(std::span<const Sample> samples);
  void ReadClasses(Index row, Prediction& prediction) const;
  void ReadDetections(Index row, const Sample& sample) const;
  void ReadMask(Index row, const Sample& sample) const;

  Net<float>& net_;
  const Limits limits_;
  const Shape stated_input_;
  const Preprocessor preprocessor_;
  const std::string last_type_;
  const Blob<float>& result_;
  Index batch_ = 1;
  Task task_ = Task::kClassify;
  io::ParallelLoop opening_;
  io::ParallelLoop preparing_;
};

/// That of the net's description, made to suit its input. Throws ConfigError if there is none.
Preprocessor PreprocessorOf(const Net<float>& net);

}  // namespace caffe
