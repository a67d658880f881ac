#include "caffe/ops/conv/tensor_core/tensor_core.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/conv/tensor_core/chunked.hpp"
#include "caffe/ops/conv/tensor_core/tiling.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops::tensor_core {
namespace {

// The structs of image_gemm.cl and weight_gemm.cl, which say what the fields mean.
struct ImageGemmAxis {
  int source, result, taps, stride, pad, dilation, phase_tap_stride;
  Divisor phases, rows;
};

struct ImageGemm {
  ImageGemmAxis z, y, x;
  int rows, columns, groups, source_channels;
  Divisor tap_depth;
  int source_run, weight_run;
  Divisor column_tiles;
  int steps_per_split, result_count;
};

struct WeightGemmAxis {
  int input, stride, pad, dilation;
  Divisor taps, outputs;
};

struct WeightGemm {
  WeightGemmAxis z, y, x;
  int pixels, rows, columns, groups;
  Divisor in_channels;
  int x_run, dy_run;
  Divisor column_tiles;
  int steps_per_split, result_count;
};

constexpr Kernel<Plain<ImageGemm>, In, In, Gapped, Out, Out, Epilogue> kImageGemm{
    "ops/conv/tensor_core/image_gemm.cl", "tensor_core_image"};
constexpr Kernel<Plain<WeightGemm>, Plain<WeightMap>, In, In, Out, Index, Out> kWeightGemm{
    "ops/conv/tensor_core/weight_gemm.cl", "tensor_core_weights"};

struct BuiltTiling {
  Tiling tiling;
  Specialization specialization;
  std::optional<std::string> refusal;
};

/// Copies in small pieces cost more each time that a pixel is read, and a padding pass costs once.
ChunkedProblem::Limits GatheringLimits(const ConvCall& call) {
  constexpr Index kNarrowestTile = 64;
  constexpr Index kMostChannelsInPlace = 512;
  constexpr double kFlopsOfALaunch = 2e9;
  if (SizeOf(call.first.type()) > 2) return {};
  const ConvProblem& problem = call.problem;
  const Index channels = std::min(problem.in_channels, problem.out_channels) / problem.groups;
  const bool reads_in_place =
      problem.weight_shape().count(2) == 1 &&
      (channels <= kMostChannelsInPlace || problem.flops() < kFlopsOfALaunch);
  // Groups that half fill a tile gain less than restating their weights costs.
  return {2 * channels < kNarrowestTile ? kNarrowestTile : 0, reads_in_place ? 4 : 16};
}

/// One call as a matrix product, and its launch.
class MatrixCall {
 public:
  MatrixCall(const Context& ctx, const ConvCall& call)
      : ctx_(ctx), call_(call), chunked_(call, GatheringLimits(call)), product_(Describe()) {}

  const Product& product() const { return product_; }
  bool fits_indices() const { return chunked_.fits_indices(); }

  /// The ranking leaves out what is the same for all tilings, and gives every phase the most taps.
  double EstimateCycles() const {
    constexpr double kRestatingWeights = 5000;
    const bool restates = !product_.is_weight_gradient && chunked_.weight_access().is_scratch;
    double used_depth = 1;
    if (is_backward()) {
      used_depth = static_cast<double>(chunked_.taps() * chunked_.Padded(chunked_.filters()) *
                                       chunked_.groups()) /
                   static_cast<double>(product_.depth * product_.copies);
    }
    return (0.46 + 0.6 * used_depth) * ranking().front().cycles + chunked_.PaddingCycles() +
           (restates ? kRestatingWeights : 0);
  }

  const std::vector<Tiling>& ranking() const {
    return RememberedChoice(ctx_, call_, [&] { return RankTilings(ctx_.device_info(), product_); });
  }

  /// The best tiling whose unit has proved itself, and that the driver builds.
  BuiltTiling Choose() const {
    BuiltTiling built{{}, Specialization(product_.type)};
    for (const Tiling& tiling : ranking()) {
      built.refusal = ProofFailure(tiling.tile.unit);
      if (!built.refusal) built = Build(tiling);
      if (!built.refusal) break;
    }
    return built;
  }

  /// The emulated unit is plain OpenCL C, and needs no proof.
  std::optional<std::string> ProofFailure(MatrixUnit unit) const {
    if (unit == MatrixUnit::kEmulated) return std::nullopt;
    const Tiling sample{SmallestTile(unit), product_.may_join() ? 2 : 1, product_.may_join()};
    return UnitProofs::Shared().Failure(
        ctx_, call_, {TensorCoreConvolution(), std::string(NameOf(unit)), ToVariant(sample)});
  }

  BuiltTiling Build(const Tiling& tiling) const {
    Specialization specialization = tiling.Specialize(product_);
    specialization.Define("POINTWISE", chunked_.is_pointwise() ? 1 : 0)
        .Define("VOLUME", chunked_.is_volume() && !chunked_.is_pointwise() ? 1 : 0);
    KernelName kernel = kWeightGemm;
    if (product_.is_weight_gradient) {
      const bool has_whole_rows = chunked_.keeps_weights() && call_.result.offset() % 4 == 0;
      specialization.Define("A_COPY", chunked_.output_gradient_access().copy_bytes)
          .Define("B_COPY", chunked_.input_access().copy_bytes)
          .Define("MAPPED", has_whole_rows ? 0 : 1);
    } else {
      specialization.Define("A_COPY", source_access().copy_bytes)
          .Define("B_COPY", chunked_.weight_access().copy_bytes)
          .Define("BACKWARD", is_backward() ? 1 : 0)
          .Define("WIDTH", ResultWidth(call_, product_.columns));
      kernel = kImageGemm;
    }
    return {tiling, specialization,
            ctx_.device()->Refusal(kernel, specialization, tiling.tile.threads())};
  }

  void Launch(const BuiltTiling& built) const {
    if (product_.is_weight_gradient) {
      LaunchWeights(built.tiling, built.specialization);
    } else {
      LaunchImage(built.tiling, built.specialization);
    }
  }

 private:
  bool is_backward() const { return call_.direction == ConvDirection::kDataGradient; }
  ChunkedProblem::Access source_access() const {
    return is_backward() ? chunked_.output_gradient_access() : chunked_.input_access();
  }

  Product Describe() const {
    const DataType type = call_.first.type();
    const Index tap_depth = chunked_.Padded(chunked_.channels());
    const bool is_weight_gradient = call_.direction == ConvDirection::kWeightGradient;
    const bool taps_overlap = std::ranges::any_of(
        chunked_.axes(), [](const ConvAxis& axis) { return axis.kernel > axis.stride; });
    const bool steps_span_taps = !is_backward() && tap_depth * SizeOf(type) <= 48;
    Product product{
        .rows = chunked_.output_pixels(),
        .columns = chunked_.filters(),
        .depth = chunked_.taps() * tap_depth,
        .copies = chunked_.groups(),
        .type = type,
        .compensated = type == DataType::kFloat && ctx_.precision() != Precision::kTf32,
        .is_weight_gradient = is_weight_gradient,
        .rereads = taps_overlap && ((is_weight_gradient && SizeOf(type) == 2) || steps_span_taps)};
    if (is_backward()) {
      product.rows = call_.problem.batch;
      product.columns = chunked_.channels();
      product.depth = chunked_.Padded(chunked_.filters());
      for (const ConvAxis& axis : chunked_.axes()) {
        product.rows *= CeilDiv(axis.input, axis.stride);
        product.depth *= CeilDiv(axis.kernel, PhaseTapStride(axis));
        product.copies *= axis.stride;
      }
    } else if (is_weight_gradient) {
      product.rows = chunked_.filters();
      product.columns = product.depth;
      product.depth = chunked_.output_pixels();
    }
    return product;
  }

  static Index PhaseTapStride(const ConvAxis& axis) {
    return axis.stride / std::gcd(axis.stride, axis.dilation);
  }

  Grid GridOf(const Tiling& tiling) const {
    const Index tiles = CeilDiv(product_.rows, tiling.tile.m) * product_.copies /
                        chunked_.groups() * CeilDiv(product_.columns, tiling.tile.n);
    return Grid::Groups({tiles, tiling.splits, chunked_.groups()}, {tiling.tile.threads(), 1, 1});
  }

  /// What join.clh needs, if anything.
  Tensor AllocateJoinScratch(const Tiling& tiling) const {
    if (!tiling.joins) return {};
    const Index tiles = CeilDiv(product_.rows, tiling.tile.m) *
                        CeilDiv(product_.columns, tiling.tile.n) * product_.copies;
    return ctx_.Allocate({tiles, tiling.splits * tiling.tile.m * tiling.tile.n + 2},
                         DataType::kFloat);
  }

  ImageGemmAxis ImageAxis(const ConvAxis& axis) const {
    const Index phases = is_backward() ? axis.stride : 1;
    const Index result = is_backward() ? axis.input : axis.output();
    return {AsInt(is_backward() ? axis.output() : axis.input),
            AsInt(result),
            AsInt(axis.kernel),
            AsInt(axis.stride),
            AsInt(axis.pad),
            AsInt(axis.dilation),
            AsInt(PhaseTapStride(axis)),
            phases,
            CeilDiv(result, phases)};
  }

  void LaunchImage(const Tiling& tiling, const Specialization& specialization) const {
    const Tensor source = is_backward() ? chunked_.OutputGradient(ctx_) : chunked_.Input(ctx_);
    const bool rounds = tiling.rounds_weights(product_);
    const Tensor weights = rounds ? chunked_.RoundedWeights(ctx_) : chunked_.Weights(ctx_);
    const Index channels = product_.columns * chunked_.groups();
    Tensor partials;
    Tensor moments;
    if (tiling.partials() > 1) {
      partials = ctx_.Allocate({tiling.partials(), call_.result.count()}, DataType::kFloat);
    } else if (call_.epilogue.moments != nullptr && !is_backward()) {
      moments =
          ctx_.Allocate({CeilDiv(product_.rows, tiling.tile.m), 2, channels}, DataType::kFloat);
      *call_.epilogue.moments = moments;
    }
    const auto& [z, y, x] = chunked_.axes();
    const Index source_channels = is_backward() ? chunked_.filters() : chunked_.channels();
    const Index tap_depth = chunked_.Padded(source_channels);
    const ImageGemm gemm{ImageAxis(z),
                         ImageAxis(y),
                         ImageAxis(x),
                         AsInt(product_.rows),
                         AsInt(product_.columns),
                         AsInt(chunked_.groups()),
                         AsInt(source_channels),
                         tap_depth,
                         AsInt(source_access().run),
                         AsInt(rounds ? tap_depth : chunked_.weight_access().run),
                         CeilDiv(product_.columns, tiling.tile.n),
                         AsInt(CeilDiv(product_.steps(), tiling.splits)),
                         AsInt(call_.result.count())};
    ctx_.Launch(kImageGemm, specialization, GridOf(tiling), gemm, source, weights, call_.result,
                tiling.joins ? AllocateJoinScratch(tiling) : partials, moments, call_.epilogue);
    if (partials) FinishSplitSum(ctx_, partials, channels, call_.epilogue, call_.result);
  }

  static WeightGemmAxis WeightAxis(const ConvAxis& axis) {
    return {AsInt(axis.input),    AsInt(axis.stride), AsInt(axis.pad),
            AsInt(axis.dilation), axis.kernel,        axis.output()};
  }

  void LaunchWeights(const Tiling& tiling, const Specialization& specialization) const {
    const Tensor input = chunked_.Input(ctx_);
    const Tensor dy = chunked_.OutputGradient(ctx_);
    const auto& [z, y, x] = chunked_.axes();
    const WeightGemm gemm{WeightAxis(z),
                          WeightAxis(y),
                          WeightAxis(x),
                          AsInt(product_.depth),
                          AsInt(product_.rows),
                          AsInt(product_.columns),
                          AsInt(chunked_.groups()),
                          chunked_.Padded(chunked_.channels()),
                          AsInt(chunked_.input_access().run),
                          AsInt(chunked_.output_gradient_access().run),
                          CeilDiv(product_.columns, tiling.tile.n),
                          AsInt(CeilDiv(product_.steps(), tiling.splits)),
                          AsInt(call_.result.count())};
    SumWeightGradient(ctx_, call_, tiling.partials(), [&](const Destination& dw) {
      ctx_.Launch(kWeightGemm, specialization, GridOf(tiling), gemm, chunked_.weight_map(), input,
                  dy, dw.tensor, dw.add ? 1 : 0, AllocateJoinScratch(tiling));
    });
  }

  const Context& ctx_;
  const ConvCall& call_;
  ChunkedProblem chunked_;
  Product product_;
};

class TensorCoreAlgorithm final : public ConvAlgorithm {
 public:
  explicit TensorCoreAlgorithm(bool emulated) : emulated_(emulated) {}

  std::string_view name() const override {
    return emulated_ ? "emulated_tensor_core" : "tensor_core";
  }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (HasUnit(ctx.device_info(), MatrixUnit::kEmulated) != emulated_) {
      return "the device has no such matrix unit";
    }
    if (auto refusal = WhyNotOnMatrixUnits(call)) return refusal;
    const MatrixCall matrix(ctx, call);
    if (!matrix.fits_indices()) return "a padded operand would be too large";
    return matrix.Choose().refusal;
  }

  bool takes_gapped_result() const override { return true; }

  // Three TF32 products stand for one of fp32, which a GeForce does faster without them.
  bool MayBePreferred(const Context& ctx, const ConvCall& call) const override {
    return call.first.type() != DataType::kFloat || ctx.precision() == Precision::kTf32 ||
           tuning::FamilyOf(ctx.device_info()).tf32_speedup > 3;
  }

  // Compensated products run at 1.4 times the rate of plain fp32, which a padded tile uses up.
  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    const Product product = MatrixCall(ctx, call).product();
    if (!product.compensated) return true;
    const auto fills = [](Index size, Index tile) { return 4 * size >= 3 * RoundUp(size, tile); };
    return fills(product.rows, 64) && fills(product.columns, 64) && product.depth >= 64;
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    const MatrixCall matrix(ctx, call);
    std::vector<ConvVariant> variants;
    for (const Tiling& tiling : matrix.ranking()) {
      if (!matrix.ProofFailure(tiling.tile.unit)) variants.push_back(ToVariant(tiling));
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const MatrixCall matrix(ctx, call);
    const BuiltTiling built =
        call.variant.empty() ? matrix.Choose() : matrix.Build(FromVariant<Tiling>(call.variant));
    matrix.Launch(built);
    if (ctx.notes != nullptr) {
      ctx.Note(fmt::format("{} {}", name(), built.tiling.ToString()), call.problem.flops());
    }
  }

 private:
  bool emulated_;
};

}  // namespace
}  // namespace caffe::ops::tensor_core

namespace caffe::ops {

const ConvAlgorithm& TensorCoreConvolution() {
  static const tensor_core::TensorCoreAlgorithm algorithm(false);
  return algorithm;
}

const ConvAlgorithm& EmulatedTensorCoreConvolution() {
  static const tensor_core::TensorCoreAlgorithm algorithm(true);
  return algorithm;
}

double TensorCoreCycles(const Context& ctx, const ConvCall& call) {
  return tensor_core::MatrixCall(ctx, call).EstimateCycles();
}

}  // namespace caffe::ops
