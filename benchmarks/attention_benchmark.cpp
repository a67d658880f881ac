// Times the kernels of attention on the shapes of common models, and with -sweep other tilings.
#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "benchmark_main.hpp"
#include "caffe/base/error.hpp"
#include "caffe/ops/attention/flash/flash.hpp"

DEFINE_int32(gpu, 0, "The OpenCL device.");
DEFINE_string(precision, "bf16", "bf16 or fp16.");
DEFINE_string(only, "", "Run only the models whose name contains this.");
DEFINE_bool(sweep, false, "Also time other tilings on the matrix unit.");
DEFINE_int32(repeats, 10, "Timed runs of each kernel; the fastest counts.");

namespace caffe::benchmarks {
namespace {

struct AttentionModel {
  std::string_view name;
  /// Batch, length, heads and width.
  Shape shape;
  bool is_causal = false;
  bool masks_keys = false;
};

const AttentionModel kAttentionModels[] = {
    {"vit_b_16", {64, 197, 12, 64}},
    {"bert_base", {64, 128, 12, 64}},
    {"bert_base_padded", {64, 128, 12, 64}, false, true},
    {"swin_t", {4096, 49, 3, 32}},
    {"gpt2", {8, 1024, 12, 64}, true},
    {"llama", {2, 2048, 32, 128}, true},
};

/// Warps, blocks, stride and part.
constexpr ops::FlashTiling kSweptTilings[] = {
    {4, 1, 64, 16}, {4, 1, 64, 32}, {4, 1, 64, 64}, {4, 1, 32, 16}, {4, 1, 32, 32},  {4, 2, 64, 16},
    {4, 2, 64, 32}, {4, 2, 64, 64}, {8, 1, 64, 16}, {8, 1, 64, 32}, {8, 1, 128, 64}, {7, 1, 64, 16},
    {7, 1, 64, 32}, {7, 2, 64, 32}, {2, 2, 64, 32}, {2, 1, 32, 16}};

class AttentionWork {
 public:
  AttentionWork(Device& device, DataType type, const AttentionModel& model) : trial_(device, type) {
    const Shape& shape = model.shape;
    const ops::HeadSteps steps = ops::HeadSteps::Dense(shape);
    call_ = {
        0.125,
        model.is_causal,
        trial_.Random(shape),
        trial_.Random(shape),
        trial_.Random(shape),
        model.masks_keys ? trial_.Random({shape[0], 1, 1, shape[1]}, DataType::kFloat) : Tensor(),
        trial_.Blank(shape.Axes(0, 3).Append({2}), DataType::kFloat),
        {steps, steps, steps}};
    gradients_ = {.y = trial_.Blank(shape),
                  .dy = trial_.Random(shape),
                  .dq = trial_.Blank(shape),
                  .dk = trial_.Blank(shape),
                  .dv = trial_.Blank(shape),
                  .steps = call_.steps};
  }

  const ops::AttentionCall& call() const { return call_; }

  /// With `flash`, or else with what a net would run.
  void Print(const std::string& name, const ops::FlashAttention* flash) {
    Context& ctx = trial_.ctx();
    std::map<std::string, std::uint64_t> fastest;
    for (int repeat = 0; repeat <= FLAGS_repeats; ++repeat) {
      if (repeat == 1) ctx.device()->BeginTrace();  // The first run builds and proves.
      if (flash != nullptr) {
        flash->Attend(ctx, call_, gradients_.y);
        flash->AttendGradient(ctx, call_, gradients_);
      } else {
        ops::Attend(ctx, call_, gradients_.y);
        ops::AttendGradient(ctx, call_, gradients_);
      }
    }
    for (const TracedLaunch& launch : ctx.device()->EndTrace()) {
      std::uint64_t& best = fastest.try_emplace(launch.kernel, UINT64_MAX).first->second;
      best = std::min(best, launch.end_ns - launch.start_ns);
    }
    fmt::print("  {:<34}", name);
    for (const auto& [kernel, ns] : fastest) {
      fmt::print("  {} {:7.1f}", kernel, static_cast<double>(ns) * 1e-3);
    }
    fmt::print("\n");
  }

 private:
  ops::WarpTrial trial_;
  ops::AttentionCall call_{};
  ops::AttentionGradients gradients_;
};

/// The proofs, which also build the programs, run side by side.
void SweepAttention(Device& device, DataType type, AttentionWork& work) {
  std::vector<std::pair<ops::FlashAttention, std::future<std::optional<std::string>>>> candidates;
  for (const ops::FlashTiling& tiling : kSweptTilings) {
    auto flash = ops::FlashAttention::For(ops::tensor_core::MatrixUnit::kMmaSync, work.call());
    flash.forward = flash.queries = flash.keys = tiling;
    candidates.emplace_back(flash, std::async(std::launch::async, [&device, type, flash] {
                              ops::WarpTrial trial(device, type);
                              flash.TryForward(trial);
                              flash.TryGradient(trial);
                              return trial.failure();
                            }));
  }
  for (const auto& [flash, verdict] : candidates) verdict.wait();
  for (auto& [flash, verdict] : candidates) {
    try {
      if (const std::optional<std::string> failure = verdict.get())
        throw DeviceError("{}", *failure);
      work.Print(flash.forward.ToString(), &flash);
    } catch (const Error& error) {
      fmt::print("  {:<34}  {}\n", flash.forward.ToString(), error.what());
    }
  }
}

void RunAttentionBenchmark() {
  Device& device = OpenDevice(FLAGS_gpu);
  const Context ctx(&device, DataType::kFloat, ParsePrecision(FLAGS_precision));
  const DataType type = ctx.activation_type();
  if (FLAGS_repeats < 1) throw ConfigError("-repeats must be at least 1");
  if (FLAGS_sweep && !ops::HasWarpUnit(ctx, type)) {
    throw ConfigError("-sweep needs bf16 or fp16, and an NVIDIA GPU from Ampere on");
  }
  fmt::print("{}, {}, microseconds\n", device.info().name, FLAGS_precision);
  for (const AttentionModel& model : kAttentionModels) {
    if (model.name.find(FLAGS_only) == std::string_view::npos) continue;
    fmt::print("{} {}\n", model.name, model.shape);
    AttentionWork work(device, type, model);
    work.Print("default", nullptr);
    if (FLAGS_sweep) SweepAttention(device, type, work);
  }
}

}  // namespace
}  // namespace caffe::benchmarks

int main(int argc, char** argv) {
  return caffe::benchmarks::BenchmarkMain(argc, argv, "attention_benchmark",
                                          caffe::benchmarks::RunAttentionBenchmark);
}
