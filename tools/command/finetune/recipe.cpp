#include "recipe.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "../command.hpp"
#include "../device_flags.hpp"
#include "../net_flags.hpp"
#include "caffe/base/atomic_file.hpp"
#include "caffe/base/comma_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/layers/norm/bn_layer.hpp"
#include "run_folder.hpp"

DEFINE_int32(epochs, 10, "How many times training goes through the pictures.");
DEFINE_double(lr, 1e-4, "The highest learning rate. The new head's is ten times that.");
DEFINE_string(freeze, "", "Layers that do not learn: patterns like conv*, or `body` for all old.");
DEFINE_bool(mirror, true, "Trains on mirrored pictures too; -nomirror is for text and signs.");
DEFINE_uint32(seed, 1, "Decides the order of the pictures and how they are varied.");

namespace caffe::tools {
namespace {

constexpr float kHeadRateFactor = 10;

/// A small set gets small batches, and so ten steps in an epoch.
Index TrainingBatchOf(const FinetuneSetup& setup) {
  return IsFlagGiven("batch") ? FLAGS_batch
                              : std::clamp<Index>(setup.training_pictures / 10, 2, 32);
}

/// One that divides the pictures, so that a test counts each of them once.
Index ValidationBatchOf(const FinetuneSetup& setup) {
  Index batch = 2 * TrainingBatchOf(setup);
  while (std::ssize(setup.validation_pictures) % batch != 0) --batch;
  return batch;
}

LayerParameter CompleteDataLayer(const FinetuneSetup& setup, Phase phase) {
  LayerParameter layer = phase == TRAIN ? setup.training_data : setup.validation_data;
  layer.set_name(setup.net.layer(0).name());
  layer.add_top(setup.net.layer(0).top(0));
  layer.add_top(setup.label);
  layer.add_include()->set_phase(phase);
  const Index batch = phase == TRAIN ? TrainingBatchOf(setup) : ValidationBatchOf(setup);
  layer.has_data_param() ? layer.mutable_data_param()->set_batch_size(batch)
                         : layer.mutable_image_data_param()->set_batch_size(batch);
  if (phase == TRAIN && FLAGS_mirror) layer.mutable_transform_param()->set_mirror(true);
  return layer;
}

/// Stored statistics stay as they are, so training is the same at any batch size, and whether or
/// not an exporter has folded them. Only filters decay, and what was constant stays so.
void SetLearningOf(bool is_head, LayerParameter& layer) {
  if (layer.type() == "BatchNorm")
    return layer.mutable_batch_norm_param()->set_use_global_stats(true);
  if (layer.type() == "BN") {
    if (KeepsMovingAverages(layer)) layer.mutable_bn_param()->set_frozen(true);
    return;
  }
  for (int i = 0; i < layer.blobs_size(); ++i) {
    ParamSpec& param = i < layer.param_size() ? *layer.mutable_param(i) : *layer.add_param();
    if (param.lr_mult() != 0) param.clear_lr_mult();
    param.clear_decay_mult();
    if (layer.blobs(i).shape().dim_size() < 2 || layer.type() == "Parameter")
      param.set_decay_mult(0);
  }
  for (ParamSpec& param : *layer.mutable_param()) {
    if (is_head) param.set_lr_mult(kHeadRateFactor);
  }
}

/// Moves the parameters out of `setup.net`.
NetParameter TakeStartingWeights(FinetuneSetup& setup) {
  const bool freezes_body = std::ranges::count(SplitList(FLAGS_freeze), "body") > 0;
  NetParameter weights;
  for (LayerParameter& layer : *setup.net.mutable_layer()) {
    const bool is_head = std::ranges::count(setup.heads, layer.name()) > 0;
    SetLearningOf(is_head, layer);
    if (layer.blobs().empty()) continue;
    if (freezes_body && !is_head) layer.set_frozen(true);
    LayerParameter& stored = *weights.add_layer();
    stored.set_name(layer.name());
    stored.set_type(layer.type());
    stored.mutable_blobs()->Swap(layer.mutable_blobs());
  }
  return weights;
}

NetParameter TrainingNetOf(const FinetuneSetup& setup) {
  NetParameter net;
  if (setup.net.has_name()) net.set_name(setup.net.name());
  for (const Phase phase : {TRAIN, TEST}) *net.add_layer() = CompleteDataLayer(setup, phase);
  net.mutable_layer()->Add(setup.net.layer().begin() + 1, setup.net.layer().end());
  return net;
}

NetParameter InferenceNetOf(const NetParameter& training, const LayerParameter& input) {
  const auto& extents = input.input_param().shape(0).dim();
  Shape one_picture(extents.begin(), extents.end());
  one_picture[0] = 1;
  return DeployNetOf(LayersInPhase(training, TRAIN), LayersInPhase(training, TEST),
                     {{input.top(0), one_picture}});
}

SolverParameter SolverOf(const FinetuneSetup& setup, const std::filesystem::path& folder) {
  SolverParameter solver = setup.solver;
  solver.set_type("AdamW");
  solver.set_base_lr(static_cast<float>(FLAGS_lr));
  solver.set_weight_decay(0.05F);
  solver.set_lr_policy("cosine");
  solver.set_max_epochs(static_cast<float>(FLAGS_epochs));
  solver.set_warmup_epochs(std::min(1.0F, static_cast<float>(FLAGS_epochs) / 10));
  solver.set_random_seed(FLAGS_seed);
  for (const std::string& pattern : SplitList(FLAGS_freeze)) {
    if (pattern != "body") solver.add_freeze(pattern);
  }
  if (!FLAGS_precision.empty()) solver.set_precision(FLAGS_precision);

  solver.add_test_iter(
      static_cast<int>(std::ssize(setup.validation_pictures) / ValidationBatchOf(setup)));
  solver.set_test_interval_epochs(1);
  solver.set_test_initialization(false);
  const Index epoch = CeilDiv(setup.training_pictures, TrainingBatchOf(setup));
  solver.set_display(static_cast<int>(std::clamp<Index>(epoch / 2, 1, 100)));
  solver.set_average_loss(solver.display());

  solver.set_snapshot_prefix(folder / "run");
  solver.set_snapshot_epochs(1);
  solver.set_snapshot_keep(1);
  // By the loss: on a small set, accuracy is at its best long before the net is sure.
  solver.set_snapshot_best(true);
  solver.set_snapshot_best_file(folder / RunFolder::kBestWeights);
  return solver;
}

}  // namespace

void CheckRecipeFlags() {
  if (FLAGS_epochs < 1) throw ConfigError("-epochs is {}, but must be at least 1", FLAGS_epochs);
  if (IsFlagGiven("batch") && FLAGS_batch < 1) {
    throw ConfigError("-batch is {}, but must be at least 1", FLAGS_batch);
  }
  if (!std::isfinite(FLAGS_lr) || FLAGS_lr <= 0) {
    throw ConfigError("-lr is {:g}, but must be above 0", FLAGS_lr);
  }
}

void WriteRecipe(const std::filesystem::path& folder, FinetuneSetup& setup) {
  SolverParameter solver = SolverOf(setup, folder);
  solver.set_net(folder / RunFolder::kTrainingNet);
  solver.add_weights(folder / RunFolder::kStartingWeights);
  io::WriteBinaryProto(TakeStartingWeights(setup), solver.weights(0));
  const NetParameter training = TrainingNetOf(setup);
  WriteFile(solver.net(), io::CompactText(training));
  WriteFile(folder / RunFolder::kDeployNet,
            io::CompactText(InferenceNetOf(training, setup.net.layer(0))));
  WriteFile(folder / RunFolder::kSolver, io::CompactText(solver));
}

}  // namespace caffe::tools
