// Times the ops that memory bounds, on the shapes of common nets, from a cold cache.
#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "benchmark_main.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/epilogue.hpp"
#include "caffe/ops/norm/lrn.hpp"
#include "caffe/ops/norm/moments.hpp"
#include "caffe/ops/pool/pool.hpp"

DEFINE_int32(gpu, 0, "The OpenCL device.");
DEFINE_string(precision, "fp32", "fp32, bf16 or fp16.");
DEFINE_int32(batch, 64, "Images in a batch.");
DEFINE_string(only, "", "Run only the ops whose name contains this.");
DEFINE_int32(repeats, 5, "Timed runs of each op; the fastest counts.");

namespace caffe::benchmarks {
namespace {

struct BandwidthWork {
  std::string name;
  Shape shape;
  Index bytes;  ///< Of the images, counted once for each pass that must touch them.
  std::function<void(Context&)> run;
};

/// Views of a few buffers of random values, which all the work shares.
class RandomImages {
 public:
  RandomImages(const Context& ctx, Index count) {
    const Tensor values = Context::Host(DataType::kFloat).Allocate({count}, DataType::kFloat);
    std::uint32_t state = 1;
    for (float& value : values.host<float>()) {
      state = state * 1664525 + 1013904223;
      value = static_cast<float>(state) * 0x1p-31F - 1;
    }
    for (Tensor& buffer : buffers_) buffer = InFormat(ctx, values, RowMajor(ctx.activation_type()));
  }

  Tensor operator()(int buffer, const Shape& shape) const {
    return buffers_[buffer].Slice(0, shape.count()).Reshaped(shape, Layout::kChannelsLast);
  }

 private:
  std::array<Tensor, 4> buffers_;
};

class BandwidthSuite {
 public:
  explicit BandwidthSuite(const Context& ctx)
      : ctx_(ctx), images_(ctx, Index{FLAGS_batch} * 256 * 56 * 56) {
    for (const auto& [channels, side] : {std::pair{64, 112},
                                         {256, 56},
                                         {144, 56},
                                         {24, 56},
                                         {128, 28},
                                         {1024, 14},
                                         {256, 14},
                                         {2048, 7},
                                         {160, 7}}) {
      AddMaps({FLAGS_batch, channels, side, side});
    }
    AddPooling("max_3x3_by_2", ops::PoolMethod::kMax, 64, {112, 3, 2, 0, 56});
    AddPooling("max_2x2_by_2", ops::PoolMethod::kMax, 256, {56, 2, 2, 0, 28});
    AddPooling("max_3x3_by_1", ops::PoolMethod::kMax, 256, {28, 3, 1, 1, 28});
    AddPooling("average_3x3_by_1", ops::PoolMethod::kAverage, 288, {35, 3, 1, 1, 35});
    AddPooling("global_average", ops::PoolMethod::kAverage, 2048, {7, 7, 1, 0, 1});
    AddLocalResponse({FLAGS_batch, 192, 56, 56});
  }

  const std::vector<BandwidthWork>& work() const { return work_; }

 private:
  void Add(const std::string& name, const Shape& shape, Index bytes,
           std::function<void(Context&)> run) {
    if (name.find(FLAGS_only) != std::string::npos) {
      work_.push_back({name, shape, bytes, std::move(run)});
    }
  }

  void AddMaps(const Shape& shape) {
    const Tensor x = images_(0, shape);
    const Tensor result = images_(2, shape);
    const Tensor factors = ctx_.Allocate({shape[1]}, ctx_.real_type());
    Fill(ctx_, factors, 1);
    const ops::Epilogue affine{factors, factors, {}, {.negative_slope = 0}};
    ops::Epilogue residual = affine;
    residual.residual = images_(1, shape);

    Add("moments", shape, x.bytes(), [=](Context& ctx) { ops::MeasureMoments(ctx, x, {1, 2}); });
    Add("scale_and_relu", shape, 2 * x.bytes(),
        [=](Context& ctx) { ops::ApplyEpilogue(ctx, affine, x, result); });
    Add("residual", shape, 3 * x.bytes(),
        [=](Context& ctx) { ops::ApplyEpilogue(ctx, residual, x, result); });
  }

  void AddPooling(const std::string& name, ops::PoolMethod method, Index channels,
                  const ops::PoolAxis& axis) {
    const ops::PoolProblem problem{method, {axis, axis}};
    const Tensor x = images_(0, {FLAGS_batch, channels, axis.input, axis.input});
    const Tensor y = images_(2, {FLAGS_batch, channels, axis.output, axis.output});
    const auto pool = [=](Context& ctx) {
      Tensor record;
      ops::Pool(ctx, problem, x, y, {.record = problem.chooses() ? &record : nullptr});
      return record;
    };
    const Tensor record = pool(ctx_);
    const Index bytes = x.bytes() + y.bytes() + record.bytes();
    Add(name, x.shape(), bytes, pool);
    Add(name + "_gradient", x.shape(), bytes, [=, dx = images_(3, x.shape())](Context& ctx) {
      ops::PoolGradient(ctx, problem, record, y, {dx});
    });
  }

  void AddLocalResponse(const Shape& shape) {
    constexpr ops::LocalResponse kResponse{.radius = 2, .factor = 2e-5, .power = 0.75};
    const Tensor x = images_(0, shape);
    const Tensor result = images_(2, shape);
    Add("lrn", shape, 2 * x.bytes(),
        [=](Context& ctx) { ops::NormalizeLocally(ctx, kResponse, x, result); });
    Add("lrn_gradient", shape, 3 * x.bytes(), [=, dy = images_(1, shape)](Context& ctx) {
      ops::NormalizeLocallyGradient(ctx, kResponse, x, dy, result);
    });
  }

  Context ctx_;
  RandomImages images_;
  std::vector<BandwidthWork> work_;
};

double Microseconds(const TracedLaunch& first, const TracedLaunch& last) {
  return static_cast<double>(last.end_ns - first.start_ns) * 1e-3;
}

/// The launches of the fastest run. Filling `eviction` before each run empties the cache, and lets
/// the host get ahead of the device.
std::vector<TracedLaunch> FastestRun(Context& ctx, const BandwidthWork& work,
                                     const Tensor& eviction) {
  std::vector<TracedLaunch> fastest;
  for (int repeat = 0; repeat < std::max(FLAGS_repeats, 1); ++repeat) {
    Fill(ctx, eviction, 1);
    ctx.device()->BeginTrace();
    work.run(ctx);
    const std::vector<TracedLaunch> run = ctx.device()->EndTrace();
    if (repeat == 0 ||
        Microseconds(run.front(), run.back()) < Microseconds(fastest.front(), fastest.back())) {
      fastest = run;
    }
  }
  return fastest;
}

void RunBandwidthBenchmark() {
  Context ctx(&OpenDevice(FLAGS_gpu), DataType::kFloat, ParsePrecision(FLAGS_precision));
  const BandwidthSuite suite(ctx);
  const Tensor eviction = ctx.Allocate({Index{64} << 20}, DataType::kFloat);
  fmt::print("{}, {}\n{:<27}{:<16}{:>8}{:>7}  us of each kernel\n", ctx.device_info().name,
             FLAGS_precision, "op", "shape", "us", "GB/s");
  for (const BandwidthWork& work : suite.work()) {
    const std::vector<TracedLaunch> run = FastestRun(ctx, work, eviction);
    const double microseconds = Microseconds(run.front(), run.back());
    fmt::print("{:<27}{:<16}{:>8.1f}{:>7.0f} ", work.name, work.shape.ToString(), microseconds,
               static_cast<double>(work.bytes) / microseconds * 1e-3);
    for (const TracedLaunch& launch : run) fmt::print(" {:.1f}", Microseconds(launch, launch));
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace caffe::benchmarks

int main(int argc, char** argv) {
  return caffe::benchmarks::BenchmarkMain(argc, argv, "bandwidth_benchmark",
                                          caffe::benchmarks::RunBandwidthBenchmark);
}
