#include "caffe/solver/epochs.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

/// Each setting in epochs, and the one in iterations that it stands for.
constexpr std::pair<const char*, const char*> kLengthsInEpochs[] = {
    {"max_epochs", "max_iter"},      {"warmup_epochs", "warmup_iter"},
    {"snapshot_epochs", "snapshot"}, {"test_interval_epochs", "test_interval"},
    {"stepsize_epochs", "stepsize"}, {"stepvalue_epochs", "stepvalue"}};

const google::protobuf::FieldDescriptor* SolverField(const char* name) {
  return SolverParameter::descriptor()->FindFieldByName(name);
}

int CountStated(const SolverParameter& settings, const char* name) {
  const google::protobuf::Reflection& values = *SolverParameter::GetReflection();
  const auto* const field = SolverField(name);
  return field->is_repeated() ? values.FieldSize(settings, field)
                              : static_cast<int>(values.HasField(settings, field));
}

bool CountsEpochs(const SolverParameter& settings) {
  return std::ranges::any_of(kLengthsInEpochs, [&](const auto& length) {
    return CountStated(settings, length.first) > 0;
  });
}

int EpochsToIterations(std::string_view field, double epochs, Index iterations_per_epoch) {
  const double iterations = std::round(epochs * static_cast<double>(iterations_per_epoch));
  if (std::isnan(epochs) || epochs < 0 || iterations > INT_MAX) {
    throw ConfigError("{} is {:g}, but must be at least 0, and at most {} iterations", field,
                      epochs, INT_MAX);
  }
  return std::max(static_cast<int>(iterations), epochs > 0 ? 1 : 0);
}

PrefetchingLayer* FirstDataLayer(const NetGraph& graph) {
  for (const Node& node : graph.nodes) {
    if (auto* const layer = dynamic_cast<PrefetchingLayer*>(node.layer->builtin())) return layer;
  }
  return nullptr;
}

}  // namespace

SolverParameter WithLengthsInIterations(SolverParameter settings, Index iterations_per_epoch) {
  if (settings.has_epoch_size() && (!CountsEpochs(settings) || settings.epoch_size() < 1)) {
    throw ConfigError(
        "epoch_size must be at least 1, and has no effect without a length such as max_epochs");
  }
  const google::protobuf::Reflection& values = *SolverParameter::GetReflection();
  for (const auto& [in_epochs, in_iterations] : kLengthsInEpochs) {
    const int count = CountStated(settings, in_epochs);
    if (count > 0 && CountStated(settings, in_iterations) > 0) {
      throw ConfigError("{} and {} are both set. Keep one of the two", in_epochs, in_iterations);
    }
    const auto* const from = SolverField(in_epochs);
    const auto* const to = SolverField(in_iterations);
    for (int i = 0; i < count; ++i) {
      const float epochs = from->is_repeated() ? values.GetRepeatedFloat(settings, from, i)
                                               : values.GetFloat(settings, from);
      const int iterations = EpochsToIterations(in_epochs, epochs, iterations_per_epoch);
      to->is_repeated() ? values.AddInt32(&settings, to, iterations)
                        : values.SetInt32(&settings, to, iterations);
    }
    values.ClearField(&settings, from);
  }
  settings.clear_epoch_size();
  return settings;
}

Index IterationsPerEpoch(const SolverParameter& settings, const NetGraph& graph, int ranks) {
  if (!CountsEpochs(settings)) return 1;
  std::optional<Index> samples;
  if (settings.has_epoch_size()) {
    samples = settings.epoch_size();
  } else if (PrefetchingLayer* const data = FirstDataLayer(graph)) {
    samples = data->CountSamples();
  }
  if (!samples) {
    throw ConfigError(
        "a length is in epochs, but the training net has no data layer that makes passes over its "
        "samples. Set epoch_size to their number");
  }
  const Index at_once = std::max<Index>(1, BatchSizeOf(graph)) * settings.iter_size() * ranks;
  const Index iterations = (*samples - 1) / at_once + 1;
  LOG_IF(INFO, Caffe::root_solver())
      << fmt::format("An epoch of {} samples is {} iterations", *samples, iterations);
  return iterations;
}

Index BatchSizeOf(const NetGraph& graph) {
  if (const PrefetchingLayer* const data = FirstDataLayer(graph)) return data->batch_size();
  return graph.num_blobs() > 0 && graph.blob(0).shape().rank() > 0 ? graph.blob(0).shape()[0] : 1;
}

}  // namespace caffe
