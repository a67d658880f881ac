#include "caffe/ops/conv/fft/fft.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/config.hpp"
#include "caffe/ops/conv/fft/steps.hpp"
#include "caffe/ops/conv/matrix_unit/units.hpp"

namespace caffe::ops {
namespace {

/// Null if this build lacks the library.
const FftSteps* FftStepsFor(const Context& ctx) {
  if constexpr (CAFFE_HAS_FFTW != 0) {
    if (ctx.on_host()) return &FftwSteps();
  }
  if constexpr (CAFFE_HAS_VKFFT != 0) {
    if (!ctx.on_host()) return &VkfftSteps();
  }
  return nullptr;
}

/// The scratch limit keeps every count of planes, and of their elements, within 32 bits.
std::int32_t FftInt(Index value) { return static_cast<std::int32_t>(value); }

enum class FftOperand { kX, kW, kY };

struct FftChoice {
  Index side;                          ///< Of a tile.
  Index scratch_mib = kFftScratchMib;  ///< For the tiles that are taken at once.

  void ForEachField(auto field) {
    field("side", side);
    field("scratch_mib", scratch_mib);
  }
};

/// One call. It takes the tiles in chunks, which bounds its scratch memory.
class FftRun {
 public:
  FftRun(const Context& ctx, const ConvCall& call, Index side, Index chunk_mib)
      : ctx_(ctx),
        call_(call),
        steps_(*FftStepsFor(ctx)),
        tiling_(call, side),
        chunk_(ChunkTiles(std::min(chunk_mib << 20, FftScratchBytes(ctx)))) {}

  void Run() const { call_.direction == ConvDirection::kWeightGradient ? ToWeights() : ToImage(); }

 private:
  void ToImage() const {
    const bool forward = call_.direction == ConvDirection::kForward;
    const Tensor filters = Spectra(FilterCut(), call_.second);
    for (Index first = 0; first < tiling_.tiles; first += chunk_) {
      const FftCut from = ImageCut(forward ? FftOperand::kX : FftOperand::kY, first);
      const FftCut to = ImageCut(forward ? FftOperand::kY : FftOperand::kX, first);
      const Tensor sums = AllocatePlanes(to);
      steps_.Multiply(ctx_, Product(from), Spectra(from, call_.first), filters, sums);
      Finish(to, sums);
    }
  }

  void ToWeights() const {
    const Tensor sums = AllocatePlanes(FilterCut());
    for (Index first = 0; first < tiling_.tiles; first += chunk_) {
      const FftCut x = ImageCut(FftOperand::kX, first);
      const Tensor dy = Spectra(ImageCut(FftOperand::kY, first), call_.second);
      steps_.Multiply(ctx_, Product(x), Spectra(x, call_.first), dy, sums);
    }
    Finish(FilterCut(), sums);
  }

  Index ChunkTiles(Index bytes) const {
    const Index tile_bytes = tiling_.groups * std::max(tiling_.inputs, tiling_.outputs) * 2 *
                             tiling_.plane.points() * SizeOf(ctx_.real_type());
    return CeilDiv(tiling_.tiles, CeilDiv(tiling_.tiles, std::max<Index>(bytes / tile_bytes, 1)));
  }

  FftCutAxis CutAlong(const FftAxis& axis, Index side, FftOperand operand) const {
    const ConvAxis& given = axis.given;
    // The data gradient convolves where the others correlate, so its results end a plane.
    const bool backward = call_.direction == ConvDirection::kDataGradient;
    FftCutAxis cut{.tiles = axis.tiles, .step = FftInt(axis.step), .used = FftInt(side)};
    bool is_result = false;
    if (operand == FftOperand::kX) {
      is_result = backward;
      cut.phases = given.stride;
      cut.pixels = FftInt(given.input);
      cut.origin = FftInt(backward ? -(given.pad % given.stride) : -given.pad);
      cut.skip = FftInt(axis.extent - 1);
    } else if (operand == FftOperand::kY) {
      is_result = call_.direction == ConvDirection::kForward;
      cut.pixels = FftInt(given.output());
      cut.origin = FftInt(backward ? given.pad / given.stride - (axis.extent - 1) : 0);
      cut.used = FftInt(backward ? side : axis.step);
    } else {
      cut.tiles = 1;
      cut.phases = given.stride;
      cut.spacing = given.dilation;
      cut.pixels = FftInt(given.kernel);
      cut.positions = call_.direction == ConvDirection::kWeightGradient ? axis.extent : side;
      return cut;
    }
    cut.positions = is_result ? axis.step : side;
    return cut;
  }

  FftCut Cut(FftOperand operand, Index channels, Index first, Index tiles) const {
    const FftPlane& plane = tiling_.plane;
    return {.rows = CutAlong(tiling_.axes[0], plane.rows, operand),
            .columns = CutAlong(tiling_.axes[1], plane.columns, operand),
            .channels = FftInt(channels),
            .first_tile = FftInt(first),
            .tiles = FftInt(tiles),
            .plane_pitch = FftInt(2 * plane.points()),
            .row_pitch = FftInt(plane.columns + 2)};
  }

  /// Of the chunk from tile `first` on.
  FftCut ImageCut(FftOperand operand, Index first) const {
    const ConvProblem& problem = call_.problem;
    return Cut(operand, operand == FftOperand::kX ? problem.in_channels : problem.out_channels,
               first, std::min(chunk_, tiling_.tiles - first));
  }

  FftCut FilterCut() const {
    const ConvProblem& problem = call_.problem;
    return Cut(FftOperand::kW, problem.in_channels / problem.groups, 0, problem.out_channels);
  }

  FftProduct Product(const FftCut& chunk) const {
    const std::int32_t groups = FftInt(tiling_.groups);
    const std::int32_t points = FftInt(tiling_.plane.points());
    const std::int32_t inputs = FftInt(tiling_.inputs);
    const std::int32_t outputs = FftInt(tiling_.outputs);
    const FftStrides x{groups * inputs, 1, inputs};
    const FftStrides y{groups * outputs, 1, outputs};
    const FftStrides w{inputs, 1, outputs * inputs};
    const auto across = [](FftStrides m) { return FftStrides{m.inner, m.outer, m.group}; };
    if (call_.direction == ConvDirection::kForward) {
      return {chunk.tiles, outputs, inputs, groups, points, x, w, y, 1, 0};
    }
    if (call_.direction == ConvDirection::kDataGradient) {
      return {chunk.tiles, inputs, outputs, groups, points, y, across(w), x, 0, 0};
    }
    const std::int32_t add = chunk.first_tile > 0 ? 1 : 0;
    return {inputs, outputs, chunk.tiles, groups, points, across(x), across(y), across(w), 1, add};
  }

  Tensor AllocatePlanes(const FftCut& cut) const {
    return ctx_.Allocate({cut.planes(), cut.plane_pitch}, ctx_.real_type());
  }

  Tensor Spectra(const FftCut& cut, const Tensor& image) const {
    Tensor planes = AllocatePlanes(cut);
    steps_.Gather(ctx_, cut, image, planes);
    steps_.Transform(ctx_, FftWay::kToSpectra, tiling_.plane, planes);
    return planes;
  }

  void Finish(const FftCut& cut, const Tensor& sums) const {
    const FftPlane& plane = tiling_.plane;
    steps_.Transform(ctx_, FftWay::kToPixels, plane, sums);
    steps_.Scatter(ctx_, cut, sums, 1.0 / static_cast<double>(plane.rows * plane.columns),
                   call_.epilogue, call_.result);
  }

  const Context& ctx_;
  const ConvCall& call_;
  const FftSteps& steps_;
  FftTiling tiling_;
  Index chunk_;
};

std::vector<Index> CheapestFftSides(const Context& ctx, const ConvCall& call) {
  std::vector<Index> sides = FftTileSides(ctx, call);
  std::ranges::stable_sort(sides, {}, [&](Index side) { return FftTiling(call, side).Cost(ctx); });
  return sides;
}

/// The direct algorithms' time in the unit of FftTiling::Cost, as measured on an H100. They waste
/// most of a tile on a narrow result.
double DirectCost(const Context& ctx, const ConvCall& call) {
  constexpr double kFullWidth = 48;
  const ConvProblem& problem = call.problem;
  const bool backward = call.direction == ConvDirection::kDataGradient;
  const Index width = (backward ? problem.in_channels : problem.out_channels) / problem.groups;
  const double cost = problem.flops() * std::max(kFullWidth / static_cast<double>(width), 1.0);
  // A matrix unit reaches about half of its peak.
  return cost / std::max(matrix_unit::SpeedupOfRounding(ctx) / 2, 1.0);
}

class FftAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "fft"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (FftStepsFor(ctx) == nullptr) {
      return ctx.on_host() ? "this build lacks USE_FFT or USE_FFTW" : "this build lacks USE_FFT";
    }
    const size_t axes = call.problem.axes.size();
    if (axes < 1 || axes > 2) return "it needs one or two spatial axes";
    if (auto refusal = WhyNotByPhases(call.problem)) return refusal;
    if (FftTileSides(ctx, call).empty()) return "the filters' spectra are too large";
    return std::nullopt;
  }

  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    constexpr Index kMostWinogradTaps = 25;
    Index taps = 1;
    for (const ConvAxis& axis : call.problem.axes) taps *= axis.kernel;
    return ctx.device_info().is_gpu && taps > kMostWinogradTaps &&
           FftTiling(call, CheapestFftSides(ctx, call).front()).Cost(ctx) < DirectCost(ctx, call);
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    constexpr size_t kMostSides = 3;
    constexpr Index kCachedMib = 16;
    std::vector<Index> sides = CheapestFftSides(ctx, call);
    sides.resize(std::min(sides.size(), kMostSides));
    std::vector<ConvVariant> variants;
    for (const Index side : sides) {
      for (const Index mib : {kFftScratchMib, kCachedMib})
        variants.push_back(ToVariant(FftChoice{side, mib}));
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const auto [side, scratch_mib] = call.variant.empty()
                                         ? FftChoice{CheapestFftSides(ctx, call).front()}
                                         : FromVariant<FftChoice>(call.variant);
    FftRun(ctx, call, side, scratch_mib).Run();
    ctx.Note(fmt::format("{} {}", name(), side), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& FftConvolution() {
  static const FftAlgorithm kAlgorithm;
  return kAlgorithm;
}

void AddFftConvolution(const Context& ctx, const ConvCall& call) {
  FftRun(ctx, call, CheapestFftSides(ctx, call).front(), kFftScratchMib).Run();
}

}  // namespace caffe::ops
