#include "caffe/ops/conv/winograd/winograd.hpp"

#include <algorithm>

#include "caffe/ops/conv/matrix_unit/units.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

/// `tiling_t` in winograd.cl.
struct WinogradTiling {
  Divisor across, down;
  std::int32_t height, width, channels, top, left, first, count;
};

constexpr std::string_view kWinogradFile = "ops/conv/winograd/winograd.cl";
using WinogradImageKernel = Kernel<Plain<WinogradTiling>, Divisor, In, Out>;
using WinogradFilterKernel = Kernel<Index, Divisor, Index, In, Out>;
constexpr WinogradImageKernel kWinogradInput{kWinogradFile, "winograd_input"};
constexpr WinogradImageKernel kWinogradGradient{kWinogradFile, "winograd_gradient"};
constexpr Kernel<Plain<WinogradTiling>, Divisor, In, Gapped, Epilogue, Out, Index> kWinogradOutput{
    kWinogradFile, "winograd_output"};
constexpr WinogradFilterKernel kWinogradFilter{kWinogradFile, "winograd_filter"};
constexpr WinogradFilterKernel kWinogradFilterGradient{kWinogradFile, "winograd_filter_gradient"};

constexpr Index kWinogradTile = 4;
constexpr Index kWinogradLanes = 32;
constexpr Index kWinogradScratchMib = 512;

/// How many tiles cover the pixels that the filter is placed on.
Index WinogradTilesAlong(const ConvCall& call, int axis) {
  const ConvAxis& extents = call.problem.axes[axis];
  const bool to_inputs = call.direction == ConvDirection::kDataGradient;
  return CeilDiv(to_inputs ? extents.input : extents.output(), kWinogradTile);
}

Index WinogradTiles(const ConvCall& call) {
  return call.problem.batch * WinogradTilesAlong(call, 0) * WinogradTilesAlong(call, 1);
}

Index WinogradPoints(const ConvProblem& problem) {
  const Index side = kWinogradTile + problem.axes[0].kernel - 1;
  return side * side;
}

/// One call. It takes the tiles in chunks, which bounds its scratch memory.
class WinogradRun {
 public:
  WinogradRun(const Context& ctx, const ConvCall& call)
      : ctx_(ctx.device(), ctx.real_type(), Precision::kFp32),
        call_(call),
        problem_(call.problem),
        real_type_(RealTypeOf(call.first.type())),
        points_(WinogradPoints(problem_)),
        tiles_(WinogradTiles(call)),
        channels_(problem_.in_channels / problem_.groups),
        group_height_(ctx.device_info().max_group_size >= 4 * kWinogradLanes ? 4 : 2),
        width_(Width()),
        chunk_(ChunkTiles()),
        specialization_(call.first.type()) {
    ctx_.scope = ctx.scope;
    specialization_.Define("FILTER", problem_.axes[0].kernel)
        .Define("WIDTH", width_)
        .Define("LANES", kWinogradLanes)
        .Define("GROUP_HEIGHT", group_height_);
  }

  /// Forward, or the data gradient: a convolution of dy with the flipped filters.
  void ToImage() {
    const bool forward = call_.direction == ConvDirection::kForward;
    const Index channels = call_.result_channels();
    const Tensor filters = AllocateFilters();
    LaunchOnFilters(kWinogradFilter, !forward, call_.second, filters);
    Tensor moments;
    if (call_.epilogue.moments != nullptr) {
      moments = *call_.epilogue.moments =
          ctx_.Allocate({CeilDiv(tiles_, group_height_), 2, channels}, real_type_);
    }
    for (Index first = 0; first < tiles_; first += chunk_) {
      const Tensor inputs = Transform(kWinogradInput, Tiling(forward, true, first), call_.first);
      const WinogradTiling tiling = Tiling(!forward, false, first);
      const Tensor sums = ctx_.Allocate({tiling.count, points_, channels}, real_type_);
      (forward ? Convolve : ConvolveDataGradient)(ctx_, Products(tiling), inputs, filters, sums,
                                                  {});

      const Index parts = CeilDiv(tiling.count, group_height_);
      const Index lane_groups = CeilDiv(channels, kWinogradLanes * width_);
      ctx_.Launch(kWinogradOutput, specialization_,
                  Grid::Groups(parts * lane_groups, kWinogradLanes * group_height_), tiling,
                  lane_groups, sums, call_.result, call_.epilogue,
                  moments ? moments.Slice(first / group_height_, parts) : Tensor(),
                  moments ? 1 : 0);
    }
  }

  void ToWeights() {
    const Tensor sums = AllocateFilters();
    for (Index first = 0; first < tiles_; first += chunk_) {
      const WinogradTiling tiling = Tiling(true, true, first);
      const Tensor inputs = Transform(kWinogradInput, tiling, call_.first);
      const Tensor gradients =
          Transform(kWinogradGradient, Tiling(false, false, first), call_.second);
      ConvolveWeightGradient(ctx_, Products(tiling), inputs, gradients, {sums, first > 0});
    }
    LaunchOnFilters(kWinogradFilterGradient, static_cast<bool>(call_.epilogue.residual), sums,
                    call_.result);
  }

 private:
  /// A patch of 36 values takes two channels' worth of registers, and one of 64 takes one.
  Index Width() const {
    const Epilogue& epilogue = call_.epilogue;
    const Index widest = VectorWidth(channels_ | problem_.out_channels,
                                     {call_.first, call_.second, call_.result, epilogue.scale,
                                      epilogue.shift, epilogue.residual});
    if (tuning::HasFewRegisters(ctx_.device_info())) return 1;
    return std::min<Index>(widest, problem_.axes[0].kernel == 3 ? 2 : 1);
  }

  Index ChunkTiles() const {
    const DeviceInfo& device = ctx_.device_info();
    const Index mib =
        call_.variant.empty() ? kWinogradScratchMib : FieldOf(call_.variant, "scratch_mib");
    const Index bytes =
        std::min({mib << 20, device.max_allocation_bytes, device.global_bytes / 32});
    const Index tile_bytes =
        points_ * std::max(problem_.in_channels, problem_.out_channels) * SizeOf(real_type_);
    return RoundUp(CeilDiv(tiles_, CeilDiv(tiles_ * tile_bytes, bytes)), group_height_);
  }

  /// Of x or else y, for the chunk from tile `first` on: the patches that the filter reads, or
  /// else the tiles themselves.
  WinogradTiling Tiling(bool of_x, bool as_patches, Index first) const {
    const auto extent = [&](const ConvAxis& axis) {
      return static_cast<std::int32_t>(of_x ? axis.input : axis.output());
    };
    const auto origin = [&](const ConvAxis& axis) {
      const Index pad = of_x ? axis.pad : axis.kernel - 1 - axis.pad;
      return static_cast<std::int32_t>(as_patches ? -pad : 0);
    };
    return {WinogradTilesAlong(call_, 1),
            WinogradTilesAlong(call_, 0),
            extent(problem_.axes[0]),
            extent(problem_.axes[1]),
            static_cast<std::int32_t>(of_x ? problem_.in_channels : problem_.out_channels),
            origin(problem_.axes[0]),
            origin(problem_.axes[1]),
            static_cast<std::int32_t>(first),
            static_cast<std::int32_t>(std::min(chunk_, tiles_ - first))};
  }

  /// A chunk's products, one for each point and group.
  ConvProblem Products(const WinogradTiling& tiling) const {
    return {.batch = tiling.count,
            .in_channels = points_ * problem_.in_channels,
            .out_channels = points_ * problem_.out_channels,
            .groups = points_ * problem_.groups};
  }

  Grid GridOfVectors(Index elements) const {
    return Grid::Groups(CeilDiv(elements / width_, kWinogradLanes * group_height_),
                        kWinogradLanes * group_height_);
  }

  Tensor Transform(const WinogradImageKernel& kernel, const WinogradTiling& tiling,
                   const Tensor& image) const {
    Tensor points = ctx_.Allocate({tiling.count, points_, tiling.channels}, real_type_);
    ctx_.Launch(kernel, specialization_, GridOfVectors(Index{tiling.count} * tiling.channels),
                tiling, tiling.channels / width_, image, points);
    return points;
  }

  Tensor AllocateFilters() const {
    return ctx_.Allocate({points_, problem_.out_channels, channels_}, real_type_);
  }

  void LaunchOnFilters(const WinogradFilterKernel& kernel, bool flag, const Tensor& from,
                       const Tensor& to) const {
    const Index count = problem_.out_channels * channels_;
    ctx_.Launch(kernel, specialization_, GridOfVectors(count), count, channels_, flag ? 1 : 0, from,
                to);
  }

  Context ctx_;  ///< In fp32: restoring the result would magnify any coarser rounding.
  const ConvCall& call_;
  const ConvProblem& problem_;
  DataType real_type_;
  Index points_;
  Index tiles_;
  Index channels_;  ///< Of x, in one group.
  Index group_height_;
  Index width_;
  Index chunk_;
  Specialization specialization_;
};

class WinogradAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "winograd"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    const ConvProblem& problem = call.problem;
    const auto is_plain = [&](const ConvAxis& axis) {
      return axis.stride == 1 && axis.dilation == 1 && axis.kernel == problem.axes[0].kernel &&
             (axis.kernel == 3 || axis.kernel == 5);
    };
    if (problem.axes.size() != 2 || !std::ranges::all_of(problem.axes, is_plain)) {
      return "not 3x3 or 5x5";
    }
    const Index filters = WinogradPoints(problem) * problem.weight_shape().count(0, 2);
    const DeviceInfo& device = ctx.device_info();
    if (filters * SizeOf(ctx.real_type()) > std::min(device.max_allocation_bytes, Index{1} << 31)) {
      return "the transformed filters are too large";
    }
    if (device.max_group_size < 2 * kWinogradLanes) return "work-groups are too small";
    return std::nullopt;
  }

  // Weighs the multiplications saved against the transforms' traffic and launches, in flops.
  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    // Matrix units outrun it, where the precision lets them round.
    if (matrix_unit::SpeedupOfRounding(ctx) >= 2) return false;
    // A patch of 64 values would leave no register for an address.
    if (tuning::HasFewRegisters(ctx.device_info()) && call.problem.axes[0].kernel > 3) return false;
    constexpr double kFlopsForAnElement = 128;
    constexpr double kFlopsOfLaunchesForAUnit = 4e6;
    constexpr Index kProductStep = 32;
    const ConvProblem& problem = call.problem;
    const Index tiles = RoundUp(WinogradTiles(call), kProductStep);
    const Index channels = RoundUp(problem.in_channels / problem.groups, kProductStep);
    const Index filters = RoundUp(problem.out_channels / problem.groups, kProductStep);
    const auto products = static_cast<double>(WinogradPoints(problem) * problem.groups);
    const auto elements = static_cast<double>(tiles * (channels + filters) + channels * filters);
    const double cost =
        products *
            (2 * static_cast<double>(tiles * channels * filters) + kFlopsForAnElement * elements) +
        kFlopsOfLaunchesForAUnit * static_cast<double>(ctx.device_info().compute_units);
    return ctx.device_info().is_gpu && cost < problem.flops();
  }

  std::vector<ConvVariant> Variants(const Context& /*ctx*/,
                                    const ConvCall& /*call*/) const override {
    return {ConvVariant{{"scratch_mib", kWinogradScratchMib}},
            ConvVariant{{"scratch_mib", kWinogradScratchMib / 4}}};
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    WinogradRun run(ctx, call);
    if (call.direction == ConvDirection::kWeightGradient) {
      run.ToWeights();
    } else {
      run.ToImage();
    }
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& Winograd() {
  static const WinogradAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
