// What `caffe finetune` does differently for a classifier and for a detector.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/io/list_files.hpp"
#include "caffe/model/deploy_net.hpp"

namespace caffe::tools {

/// A net for inference, with its parameters in its layers.
struct PretrainedNet {
  /// The first is its only Input.
  NetParameter layers;
  BlobShapes shapes;
  ModelDescription description;

  const std::string& input() const { return layers.layer(0).top(0); }
  const Shape& input_shape() const { return shapes.at(input()); }
  bool detects() const { return layers.layer().rbegin()->type() == "DetectionOutput"; }
};

struct FinetuneData {
  std::string folder;
  /// A folder of pictures to validate on; or else empty, and `share` of the others is held back.
  std::string validation_folder;
  float share = 0;
  /// For validation. Training takes its colours.
  Preprocessing preprocessing;
};

struct FinetuneSetup {
  /// Each has its source and its transformation, but no name, tops, phase or batch size.
  LayerParameter training_data;
  LayerParameter validation_data;
  Index training_pictures = 0;
  std::vector<io::LabelledPath> validation_pictures;
  std::vector<std::string> classes;

  /// The pretrained Input, the body, the new head, the loss and what scores the net.
  NetParameter net;
  /// The blob of the true answers.
  std::string label;
  /// The layers that replace pretrained ones.
  std::vector<std::string> heads;
  /// What a solver needs for this kind of net.
  SolverParameter solver;
};

FinetuneSetup SetUpClassifier(PretrainedNet pretrained, const FinetuneData& data);
/// Writes the label map and the databases to `output`.
FinetuneSetup SetUpDetector(PretrainedNet pretrained, const FinetuneData& data,
                            const std::filesystem::path& output);

/// The position of the last layer before `end` that writes `blob`, or -1.
int ProducerOf(const NetParameter& net, const std::string& blob, int end);
/// The data layers' form of `settings`, which has no mean image.
TransformationParameter AsTransformation(const Preprocessing& settings);
/// Whether a folder's name says that it holds pictures for `phase`.
bool NamesSplit(const std::filesystem::path& name, Phase phase);

}  // namespace caffe::tools
