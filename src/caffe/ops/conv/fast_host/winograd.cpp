#include "caffe/ops/conv/fast_host/winograd.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"

namespace caffe::ops {
namespace {

constexpr int kMostHostPoints = 36;

std::optional<ConvProblem> TiledProblemOf(const ConvCall& call) {
  return call.direction == ConvDirection::kWeightGradient ? call.problem : AsForwardProblem(call);
}

bool FormFits(const simd::WinogradForm& form, const ConvProblem& problem) {
  return problem.groups == 1 && problem.axes.size() == 2 &&
         std::ranges::all_of(problem.axes, [&](const ConvAxis& axis) {
           return axis.kernel == form.taps && axis.stride == 1 && axis.dilation == 1;
         });
}

/// A model of the time that a call takes, in multiply-adds. Tiles lose where the channels are few,
/// which makes the transforms count, and where the pixels are few, which makes the weights count.
double CostByPoints(const ConvCall& call, const ConvProblem& problem,
                    const simd::WinogradForm& form) {
  constexpr Index kCostOfAnImagePoint = 16;
  constexpr Index kCostOfReadingAWeight = 12;
  constexpr Index kCostOfMakingAWeight = 24;
  const Index tiles = problem.batch * CeilDiv(problem.axes[0].output(), form.tile) *
                      CeilDiv(problem.axes[1].output(), form.tile);
  const bool kept =
      call.direction != ConvDirection::kWeightGradient && ConvCache::KeepsWeights(call);
  const Index for_a_weight =
      kept ? std::max(tiles, kCostOfReadingAWeight) : tiles + kCostOfMakingAWeight;
  return static_cast<double>(form.points()) *
         static_cast<double>(problem.in_channels * problem.out_channels * for_a_weight +
                             (problem.in_channels + problem.out_channels) * tiles *
                                 kCostOfAnImagePoint);
}

/// Null if none fits.
const simd::WinogradForm* CheapestForm(const ConvCall& call, const ConvProblem& problem) {
  const simd::WinogradForm* best = nullptr;
  for (const simd::WinogradForm& form : simd::ActiveKernels().winograd) {
    if (!FormFits(form, problem) ||
        (!call.variant.empty() && FieldOf(call.variant, "tile") != form.tile)) {
      continue;
    }
    if (best == nullptr || CostByPoints(call, problem, form) < CostByPoints(call, problem, *best)) {
      best = &form;
    }
  }
  return best;
}

class HostWinogradAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_winograd"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    const std::optional<ConvProblem> problem = TiledProblemOf(call);
    if (problem && CheapestForm(call, *problem) != nullptr) return std::nullopt;
    return "not a 3x3 or 5x5 filter without stride, dilation or groups";
  }

  bool MayBePreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    return TapsOf(call.problem) > 1;
  }

  bool IsPreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    constexpr double kWorthwhileShare = 0.8;
    const ConvProblem problem = *TiledProblemOf(call);
    return CostByPoints(call, problem, *CheapestForm(call, problem)) <
           kWorthwhileShare * problem.flops() / 2;
  }

  std::vector<ConvVariant> Variants(const Context& /*ctx*/, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const simd::WinogradForm& form : simd::ActiveKernels().winograd) {
      if (FormFits(form, call.problem)) variants.push_back({{"tile", form.tile}});
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const ConvProblem problem = *TiledProblemOf(call);
    const HostTiling tiling(problem, *CheapestForm(call, problem));
    if (call.direction == ConvDirection::kWeightGradient) {
      WeightGradientByPoints(ctx, call, tiling);
    } else {
      ConvolveByPoints(ctx, call, tiling);
    }
    ctx.Note(tiling.form().tile == 2 ? "host_winograd 2x2" : "host_winograd 4x4",
             call.problem.flops());
  }
};

}  // namespace

HostTiling::HostTiling(ConvProblem problem, const simd::WinogradForm& form)
    : problem_(std::move(problem)),
      form_(form),
      height_(problem_.axes[0].output()),
      width_(problem_.axes[1].output()),
      down_(CeilDiv(height_, form.tile)),
      across_(CeilDiv(width_, form.tile)),
      zeros_(std::max(problem_.in_channels, problem_.out_channels)) {}

HostTiling::Corner HostTiling::CornerOf(Index tile) const {
  const Index line = tile / across_;
  return {line / down_, line % down_ * form_.tile, tile % across_ * form_.tile};
}

void HostTiling::FindPixels(simd::Rows<const float> images, Index height, Index width,
                            Corner corner, Index side, const float** pixels) const {
  for (Index row = corner.row; row < corner.row + side; ++row) {
    for (Index column = corner.column; column < corner.column + side; ++column) {
      const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
      *pixels++ =
          is_inside ? images[(corner.image * height + row) * width + column] : zeros_.data();
    }
  }
}

void HostTiling::TransformImage(const float* x, Index tile, const Points& points,
                                Index slot) const {
  Corner corner = CornerOf(tile);
  corner.row -= problem_.axes[0].pad;
  corner.column -= problem_.axes[1].pad;
  std::array<const float*, kMostHostPoints> pixels;
  FindPixels({x, problem_.in_channels}, problem_.axes[0].input, problem_.axes[1].input, corner,
             form_.side(), pixels.data());
  form_.transform_image(pixels.data(), problem_.in_channels,
                        {points.At(0, slot), points.point_pitch});
}

void HostTiling::TransformGradient(const float* dy, Index tile, const Points& points,
                                   Index slot) const {
  std::array<const float*, kMostHostPoints> pixels;
  FindPixels({dy, problem_.out_channels}, height_, width_, CornerOf(tile), form_.tile,
             pixels.data());
  form_.transform_gradient(pixels.data(), problem_.out_channels,
                           {points.At(0, slot), points.point_pitch});
}

void HostTiling::RestoreImage(simd::Rows<const float> points, Index channels, Index tile,
                              const simd::Output& output) const {
  const Corner corner = CornerOf(tile);
  form_.restore_image(
      points, channels, std::min(form_.tile, height_ - corner.row),
      std::min(form_.tile, width_ - corner.column), width_,
      output.From((corner.image * height_ + corner.row) * width_ + corner.column, 0));
}

const ConvAlgorithm& HostWinograd() {
  static const HostWinogradAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
