// The files that describe a model and its training.
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "caffe/io/proto_files.hpp"
#include "caffe/io/upgrade.hpp"
#include "caffe/io/weights.hpp"
#include "caffe/net.hpp"
#include "caffe/solver.hpp"
#include "caffe/solver/solver_impl.hpp"
#include "fuzz/targets.hpp"

namespace caffe::fuzz {
namespace {

constexpr const char* kOldNets[] = {
    R"(input: "a" input_dim: [1, 2, 5, 5]
       layers { bottom: "a" top: "b" layer { name: "p" type: "padding" pad: 1 } }
       layers { bottom: "b" top: "c" layer { name: "c" type: "conv" num_output: 2 kernelsize: 3
                                             blobs_lr: 1 weight_filler { type: "xavier" } } })",
    R"(layers { top: "a" layer { name: "d" type: "data" source: "db" batchsize: 2 cropsize: 3 } }
       layers { bottom: "a" top: "b" layer { name: "p" type: "pool" pool: AVE kernelsize: 2 } })",
    R"(layers { name: "d" type: DATA top: "a" data_param { scale: 2 mirror: true } }
       layers { name: "i" type: INNER_PRODUCT bottom: "a" top: "b" param: "w" blobs_lr: [1, 2]
                blob_share_mode: PERMISSIVE inner_product_param { num_output: 3 } })",
    R"(input: "a" input_shape { dim: [2, 3] }
       layer { name: "n" type: "BatchNorm" bottom: "a" top: "a" param {} param {} param {} })",
};

constexpr Word kOldWords[] = {{"type", "conv"},      {"type", "padding"},
                              {"type", "pool"},      {"type", "images"},
                              {"type", "lrn"},       {"type", "window_data"},
                              {"type", "concat"},    {"type", "hdf5_output"},
                              {"type", "relu"},      {"type", "im2col"},
                              {"type", "BatchNorm"}, {"bottom", "a"},
                              {"bottom", "b"},       {"top", "a"},
                              {"top", "b"},          {"input", "b"},
                              {"param", "w"},        {"source", "a\\'\\n"},
                              {"meanfile", "mean"},  {"det_crop_mode", "square"}};

constexpr const char* kSmallNet = R"(
    layer { name: "data" type: "DummyData" top: "x" top: "cont"
            dummy_data_param { shape { dim: [1, 2, 2] } shape { dim: [1, 2] }
                               data_filler { type: "gaussian" } data_filler { value: 1 } } }
    layer { name: "rnn" type: "RNN" bottom: "x" bottom: "cont" top: "h"
            recurrent_param { num_output: 2 weight_filler { type: "xavier" } } }
    layer { name: "score" type: "InnerProduct" bottom: "h" top: "score" loss_weight: 1
            inner_product_param { num_output: 3 weight_filler { type: "xavier" } } })";

void MutateSome(Choices& choices, google::protobuf::Message& message,
                std::span<const Word> words = {}) {
  for (int edits = choices.Below(8); edits > 0; --edits) Mutate(choices, message, words);
}

/// The names and blobs of `weights`, as a file of one of the three dialects holds them.
std::string InSomeDialect(Choices& choices, const NetParameter& weights) {
  const int dialect = choices.Below(3);
  NetParameter file;
  for (const LayerParameter& layer : weights.layer()) {
    const auto copy_to = [&](auto* stored) {
      stored->set_name(layer.name());
      *stored->mutable_blobs() = layer.blobs();
    };
    if (dialect == 0) copy_to(file.add_layer());
    if (dialect == 1) copy_to(file.add_layers());
    if (dialect == 2) copy_to(file.add_layers()->mutable_layer());
  }
  return file.SerializeAsString();
}

std::string BytesOfParameters(const Net<float>& net) {
  NetParameter weights;
  net.ToProto(&weights);
  return weights.SerializeAsString();
}

}  // namespace

void Upgrades(Choices& choices) {
  NetParameter net;
  ParseExample(choices.Among(kOldNets), net);
  MutateSome(choices, net, kOldWords);
  std::string text;
  std::ignore = google::protobuf::TextFormat::PrintToString(net, &text);
  if (choices.OneIn(4)) Damage(choices, text);
  if (!Accepts([&] { net = io::ReadNet(FileWith(text)); })) return;

  Require(net.layers().empty() && net.input().empty(), "nothing old is left");
  const std::string upgraded = net.SerializeAsString();
  Require(!io::UpgradeNet(net) && net.SerializeAsString() == upgraded,
          "a second upgrade changes nothing");
}

void Weights(Choices& choices) {
  NetParameter definition;
  ParseExample(kSmallNet, definition);
  Caffe::set_random_seed(1);
  const Net<float> trained(definition);
  Net<float> fresh(definition);
  NetParameter weights;
  trained.ToProto(&weights);
  fresh.CopyTrainedLayersFrom(FileWith(InSomeDialect(choices, weights)));
  Require(BytesOfParameters(fresh) == BytesOfParameters(trained), "every dialect loads");

  MutateSome(choices, weights, std::array{Word{"name", "score"}, Word{"name", "rnn"}});
  std::string bytes = InSomeDialect(choices, weights);
  if (choices.OneIn(2)) Damage(choices, bytes);
  Net<float> victim(definition);
  const std::string before = BytesOfParameters(victim);
  if (Accepts([&] { victim.CopyTrainedLayersFrom(FileWith(bytes)); })) return;
  Require(BytesOfParameters(victim) == before, "weights that are refused change nothing");
}

void SolverStates(Choices& choices) {
  SolverParameter settings;
  ParseExample(std::string("net_param {") + kSmallNet + R"(} base_lr: 0.1 momentum: 0.9 gamma: 0.5
      lr_policy: "multistep" stepvalue: [1, 3] average_loss: 2 random_seed: 1)",
               settings);
  const std::unique_ptr<Solver<float>> solver(SolverRegistry<float>::CreateSolver(settings));
  SolverState state;
  ParseExample(R"(iter: 2 current_step: 1 recent_losses: [1, 2]
                  progress { layer: "data" counters: [5, 2] }
                  progress { layer: "rnn" counters: [0, 0, 0, 0] })",
               state);
  solver->impl().optimizer().Save(state);
  MutateSome(choices, state, std::array{Word{"layer", "rnn"}, Word{"layer", "score"}});
  if (!Accepts([&] { solver->Restore(FileWith(state.SerializeAsString()).c_str()); })) return;
  Require(solver->iter() == state.iter(), "the run goes on where it was");
  Accepts([&] { solver->Step(2); });
}

}  // namespace caffe::fuzz
