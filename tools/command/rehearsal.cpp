#include "rehearsal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "caffe/net/net_impl.hpp"
#include "caffe/runtime/rehearsal_device.hpp"
#include "net_flags.hpp"
#include "outline.hpp"

namespace caffe::tools {
namespace {

/// CPU mode has the plan and the layouts of a device, and so is measured as one.
DeviceInfo DeviceLikeTheHost() {
  return {.name = "CPU",
          .compute_units = 1,
          .max_group_size = 256,
          .local_bytes = Index{32} << 10,
          .max_allocation_bytes = Index{1} << 40};
}

/// A net that keeps only its outputs, where it can run no kernel.
class Rehearsal {
 public:
  Rehearsal(const NetParameter& model, bool may_run_on_host)
      : net_(BuildOutline(WithoutOutputFiles(model))) {
    const Context real = Context::Current(DataType::kFloat);
    ctx_ = real;
    if (!real.on_host() || !may_run_on_host) {
      device_ = CreateRehearsalDevice(real.on_host() ? DeviceLikeTheHost() : real.device_info());
      ctx_ = Context(device_.get(), DataType::kFloat, real.precision());
      ctx_.engine = real.on_host() ? Engine::kDefault : real.engine;
    }
    ctx_.backward_follows = impl().graph().phase == TRAIN;
    net_->KeepOnly({});
    impl().PassOverLoneLayers();
  }

  NetImpl& impl() const { return net_->impl(); }
  Context& ctx() { return ctx_; }

  void Run(const std::function<void()>& between_directions) {
    impl().Forward(ctx_);
    between_directions();
    if (!ctx_.backward_follows) return;
    impl().ClearParamDiffs();
    impl().Backward(ctx_);
  }

 private:
  /// Outlives the net, whose blobs hold its memory.
  std::unique_ptr<Device> device_;
  std::unique_ptr<Net<float>> net_;
  Context ctx_ = Context::Host(DataType::kFloat);
};

std::string DescribeResult(const Tensor& result) {
  if (!result) return "";
  const bool is_permuted = result.layout() == Layout::kChannelsLast && result.shape().rank() > 2;
  return fmt::format("{} {} {}", result.shape(), is_permuted ? "channels-last" : "row-major",
                     NameOf(result.type()));
}

}  // namespace

std::vector<PlannedStep> PlanOf(const NetParameter& model) {
  // The host's algorithms can only be had by running them.
  Rehearsal rehearsal(model, true);
  const NetGraph& graph = rehearsal.impl().graph();
  std::vector<PlannedStep> steps;
  std::vector<WorkNote> notes;
  bool is_backward = false;
  rehearsal.ctx().notes = &notes;
  rehearsal.impl().set_step_hook([&](const graph::StepReport& step, bool is_done) {
    if (!is_done) return notes.clear();
    std::vector<std::string_view> layers;
    for (const int layer : step.layers) {
      if (graph.nodes[layer].layer->layer_param().type() != "Split" || step.layers.size() == 1) {
        layers.push_back(graph.layer_names[layer]);
      }
    }
    std::vector<std::string_view> algorithms;
    algorithms.reserve(notes.size());
    for (const WorkNote& note : notes) algorithms.push_back(note.algorithm);
    steps.push_back({is_backward, fmt::to_string(fmt::join(layers, " ")), step.op,
                     DescribeResult(step.result), fmt::to_string(fmt::join(algorithms, ", "))});
  });
  rehearsal.Run([&] { is_backward = true; });
  return steps;
}

Index PeakBytesOf(const NetParameter& model) {
  Rehearsal rehearsal(model, false);
  // The second pass finds the weights in place, as all later ones do.
  for (int pass = 0; pass < 2; ++pass) rehearsal.Run([] {});
  return rehearsal.ctx().device()->statistics().peak_reserved_bytes;
}

}  // namespace caffe::tools
