#include <algorithm>
#include <limits>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/conv/tensor_core/halo/plan.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"

namespace caffe::ops::tensor_core {
namespace {

// The structs of pack.cl, image.cl and weights.cl, which say what the fields mean.
struct PackedAxis {
  int filter_taps;
  Divisor taps, box;
};

struct HaloPacking {
  PackedAxis z, y, x;
  int chunks, filters, columns, width;
  Divisor channels, tile_columns, steps, blocks, block_chunks, column_tiles;
};

struct HaloResultAxis {
  int size, shift;
  Divisor box;
};

struct HaloImage {
  HaloResultAxis z, y, x;
  Divisor channels;
  int columns, halo_slots, halo_bytes, weight_slots;
};

struct HaloWeights {
  int filters, dy_run, slots, slot_bytes;
  Divisor filter_tiles, row_tiles;
  int result_count;
};

constexpr Kernel<Plain<HaloPacking>, Plain<WeightMap>, In, Out> kPackHaloWeights{
    "ops/conv/tensor_core/halo/pack.cl", "pack_halo_weights"};
constexpr Kernel<Plain<HaloGeometry>, Plain<HaloImage>, In, In, Gapped, Out, Epilogue> kHaloImage{
    "ops/conv/tensor_core/halo/image.cl", "halo_image"};
constexpr Kernel<Plain<HaloGeometry>, Plain<HaloWeights>, Plain<WeightMap>, In, In, Out, Index>
    kHaloWeights{"ops/conv/tensor_core/halo/weights.cl", "halo_weights"};

/// One call under one choice, and its launch.
class HaloCall {
 public:
  HaloCall(const Context& ctx, const ConvCall& call, const HaloChoice& choice)
      : ctx_(ctx), call_(call), plan_(ctx.device_info(), call, choice), team_(choice.team) {}

  const HaloPlan& plan() const { return plan_; }

  std::optional<std::string> BuildFailure() const {
    const KernelName kernel =
        plan_.is_weight_gradient() ? KernelName(kHaloWeights) : KernelName(kHaloImage);
    return ctx_.device()->Refusal(kernel, Specialize(), team_.threads());
  }

  /// The emulated unit is plain OpenCL C, and needs no proof.
  std::optional<std::string> ProofFailure() const {
    if (team_.unit == MatrixUnit::kEmulated) return std::nullopt;
    const std::string name =
        fmt::format("{}{}", NameOf(team_.unit), team_.is_direct ? " direct" : "");
    // Teams that most nets use, and that trade registers.
    const HaloChoice sample = plan_.is_weight_gradient()
                                  ? HaloChoice{{team_.unit, 3, 3, 64, false}, 4, 64, 8}
                                  : HaloChoice{{team_.unit, 2, 2, 128, team_.is_direct}, 4, 256, 8};
    return UnitProofs::Shared().Failure(ctx_, call_, {HaloConvolution(), name, ToVariant(sample)});
  }

  void Launch() const {
    if (!plan_.fits()) throw DeviceError("this tile's halo does not fit local memory");
    if (plan_.is_weight_gradient()) {
      LaunchWeights();
    } else {
      LaunchImage();
    }
  }

 private:
  Specialization Specialize() const {
    // Registers hold two bursts of A beside the sums.
    const bool is_crowded = plan_.is_weight_gradient() && team_.warpgroups * team_.blocks >= 6;
    Specialization specialization = SpecializeForUnit(team_.unit, call_.first.type());
    specialization.Define("WARPGROUPS", team_.warpgroups)
        .Define("BLOCKS", team_.blocks)
        .Define("TILE_N", team_.n)
        .Define("DIRECT", team_.is_direct ? 1 : 0)
        .Define("BURST", is_crowded ? 1 : 2)
        .Define("RING_BYTES", team_.ring_bytes())
        .Define("SOURCE_COPY", plan_.source_access().copy_bytes);
    if (plan_.is_weight_gradient()) {
      return specialization.Define("DY_COPY", plan_.chunked().output_gradient_access().copy_bytes);
    }
    return specialization.Define("PHASES", plan_.has_phases() ? 1 : 0)
        .Define("WIDTH", ResultWidth(call_, plan_.channels()));
  }

  Grid GridOfTeams() const {
    return Grid::Groups({plan_.parts(), plan_.workers(), plan_.chunked().groups()},
                        {team_.threads(), 1, 1});
  }

  Tensor PackWeights(const HaloGeometry& geometry) const {
    const ChunkedProblem& chunked = plan_.chunked();
    const Index chunks = chunked.groups() * plan_.column_tiles() * plan_.blocks() *
                         plan_.block_steps() * team_.n * 8;
    const auto axis = [&](int i) {
      return PackedAxis{AsInt(chunked.axes()[i].kernel), plan_.axes()[i].taps, plan_.axes()[i].box};
    };
    const HaloPacking packing{axis(0),
                              axis(1),
                              axis(2),
                              AsInt(chunks),
                              AsInt(chunked.filters()),
                              AsInt(plan_.columns()),
                              AsInt(ResultWidth(call_, plan_.channels())),
                              plan_.channels(),
                              team_.n,
                              plan_.block_steps(),
                              geometry.blocks,
                              geometry.block_chunks,
                              plan_.column_tiles()};
    Tensor packed = ctx_.Allocate({chunks, 8}, call_.second.type());
    ctx_.Launch(kPackHaloWeights,
                Specialization(packed.type()).Define("BACKWARD", plan_.is_backward() ? 1 : 0),
                Grid::Items(chunks), packing, chunked.weight_map(), call_.second, packed);
    return packed;
  }

  void LaunchImage() const {
    const ChunkedProblem& chunked = plan_.chunked();
    const HaloGeometry geometry = plan_.Geometry();
    const Tensor source = plan_.is_backward() ? chunked.OutputGradient(ctx_) : chunked.Input(ctx_);
    const Tensor weights = PackWeights(geometry);
    Tensor moments;
    if (call_.epilogue.moments != nullptr && !plan_.is_backward()) {
      moments = ctx_.Allocate({plan_.workers(), 2, call_.result_channels()}, DataType::kFloat);
      *call_.epilogue.moments = moments;
    }
    const auto axis = [&](int i) {
      const WalkedAxis& walked = plan_.axes()[i];
      const Index size = walked.box > 1 ? chunked.axes()[i].input : walked.results;
      return HaloResultAxis{AsInt(size), AsInt(walked.shift), walked.box};
    };
    const HaloImage image{axis(0),
                          axis(1),
                          axis(2),
                          plan_.channels(),
                          AsInt(plan_.columns()),
                          AsInt(plan_.slots()),
                          AsInt(plan_.slot_bytes()),
                          AsInt(plan_.weight_slots())};
    ctx_.Launch(kHaloImage, Specialize(), GridOfTeams(), geometry, image, source, weights,
                call_.result, moments, call_.epilogue);
  }

  void LaunchWeights() const {
    const ChunkedProblem& chunked = plan_.chunked();
    const Tensor x = chunked.Input(ctx_);
    const Tensor dy = chunked.OutputGradient(ctx_);
    const HaloWeights weights{
        AsInt(plan_.columns()),     AsInt(chunked.output_gradient_access().run),
        AsInt(plan_.slots()),       AsInt(plan_.slot_bytes()),
        plan_.column_tiles(),       plan_.row_tiles(),
        AsInt(call_.result.count())};
    SumWeightGradient(ctx_, call_, plan_.workers(), [&](const Destination& dw) {
      ctx_.Launch(kHaloWeights, Specialize(), GridOfTeams(), plan_.Geometry(), weights,
                  chunked.weight_map(), x, dy, dw.tensor, dw.add ? 1 : 0);
    });
  }

  const Context& ctx_;
  const ConvCall& call_;
  HaloPlan plan_;
  HaloTeam team_;
};

struct HaloVerdict {
  /// The best choice that fits.
  std::optional<HaloChoice> choice;
  double cycles = std::numeric_limits<double>::infinity();
  bool beats_gathering = false;
};

/// Builds nothing, so that a call which goes elsewhere costs no program.
const HaloVerdict& JudgeHalos(const Context& ctx, const ConvCall& call) {
  return RememberedChoice(ctx, call, [&] {
    const std::vector<HaloChoice> choices = RankHaloChoices(ctx.device_info(), call);
    if (choices.empty()) return HaloVerdict{};
    const double cycles = HaloPlan(ctx.device_info(), call, choices[0]).EstimateCycles();
    return HaloVerdict{choices[0], cycles, cycles < TensorCoreCycles(ctx, call)};
  });
}

class HaloAlgorithm final : public ConvAlgorithm {
 public:
  explicit HaloAlgorithm(MatrixUnit unit) : unit_(unit) {}

  std::string_view name() const override {
    return unit_ == MatrixUnit::kEmulated ? "emulated_tensor_core_halo" : "tensor_core_halo";
  }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (auto refusal = WhyNotByHalos(ctx, call)) return refusal;
    const std::optional<HaloChoice> choice = JudgeHalos(ctx, call).choice;
    if (!choice) return "no tile's halo fits local memory";
    const HaloCall halo(ctx, call, *choice);
    const std::optional<std::string> failure = halo.ProofFailure();
    return failure ? failure : halo.BuildFailure();
  }

  bool takes_gapped_result() const override { return true; }

  bool MayBePreferred(const Context& ctx, const ConvCall& call) const override {
    return !WhyNotByHalos(ctx, call) && JudgeHalos(ctx, call).beats_gathering;
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const HaloChoice& choice : RankHaloChoices(ctx.device_info(), call)) {
      if (!HaloCall(ctx, call, choice).ProofFailure()) variants.push_back(ToVariant(choice));
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const HaloCall halo(ctx, call,
                        call.variant.empty() ? JudgeHalos(ctx, call).choice.value()
                                             : FromVariant<HaloChoice>(call.variant));
    halo.Launch();
    if (ctx.notes != nullptr) {
      ctx.Note(fmt::format("{} {}", name(), halo.plan().ToString()), call.problem.flops());
    }
  }

 private:
  std::optional<std::string> WhyNotByHalos(const Context& ctx, const ConvCall& call) const {
    if (!HasUnit(ctx.device_info(), unit_)) return "the device has no such matrix unit";
    if (SizeOf(call.first.type()) != 2) return "its operands are not of 16 bits";
    if (call.problem.axes.empty()) return "it has no spatial axes";
    constexpr Index kLargestBox = 10;  // PLACE_BITS in image.cl.
    const auto has_no_box = [](const ConvAxis& axis) {
      return axis.stride > (axis.dilation > 1 ? 1 : kLargestBox);
    };
    if (call.direction == ConvDirection::kDataGradient &&
        std::ranges::any_of(call.problem.axes, has_no_box)) {
      return "it is a data gradient with a large stride, or with a stride and a dilation";
    }
    return WhyNotOnMatrixUnits(call);
  }

  MatrixUnit unit_;
};

}  // namespace
}  // namespace caffe::ops::tensor_core

namespace caffe::ops {

const ConvAlgorithm& HaloConvolution() {
  static const tensor_core::HaloAlgorithm algorithm(tensor_core::MatrixUnit::kWgmma);
  return algorithm;
}

double HaloCycles(const Context& ctx, const ConvCall& call) {
  return call.problem.axes.empty() ? tensor_core::HaloVerdict().cycles
                                   : tensor_core::JudgeHalos(ctx, call).cycles;
}

const ConvAlgorithm& EmulatedHaloConvolution() {
  static const tensor_core::HaloAlgorithm algorithm(tensor_core::MatrixUnit::kEmulated);
  return algorithm;
}

}  // namespace caffe::ops
