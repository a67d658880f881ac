#include "caffe/ops/conv/tensor_core/tensor_core.hpp"

#include <algorithm>
#include <climits>
#include <map>
#include <numeric>
#include <tuple>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/conv/tensor_core/chunked.hpp"
#include "caffe/ops/conv/tensor_core/tiling.hpp"

namespace caffe::ops::tensor_core {
namespace {

// The structs of image_gemm.cl and weight_gemm.cl, which say what the fields mean.
struct ImageGemmAxis {
  int source, result, taps, stride, pad, dilation, phase_tap_stride;
  Divisor phases, rows;
};

struct ImageGemm {
  ImageGemmAxis y, x;
  int rows, columns, groups, source_channels;
  Divisor tap_depth, column_tiles;
  int steps_per_split, result_count;
};

struct WeightGemmAxis {
  int input, stride, pad, dilation;
  Divisor taps, outputs;
};

struct WeightGemm {
  WeightGemmAxis y, x;
  int pixels, rows, columns, groups;
  Divisor in_channels, column_tiles;
  int steps_per_split;
};

constexpr Kernel<Plain<ImageGemm>, In, In, Gapped, Out, Out, Epilogue> kImageGemm{
    "ops/conv/tensor_core/image_gemm.cl", "tensor_core_image"};
constexpr Kernel<Plain<WeightGemm>, In, In, Out, Index> kWeightGemm{
    "ops/conv/tensor_core/weight_gemm.cl", "tensor_core_weights"};

/// The kernels split a tap's number into row and column with 20 bits of precision.
constexpr Index kMostTaps = 1024;

/// For sizes that Refusal has bounded.
int AsInt(Index value) { return static_cast<int>(value); }

struct BuiltTiling {
  Tiling tiling;
  Specialization specialization;
  std::optional<std::string> refusal;
};

/// One call as a matrix product, and its launch.
class MatrixCall {
 public:
  MatrixCall(const Context& ctx, const ConvCall& call)
      : ctx_(ctx), call_(call), problem_(call.problem), chunked_(call), product_(Describe()) {}

  const Product& product() const { return product_; }

  /// Padding may take a tensor past what the kernels can index.
  bool fits_indices() const {
    const Index images = problem_.batch * problem_.groups;
    const ConvAxis& y = chunked_.y();
    const ConvAxis& x = chunked_.x();
    return std::max({images * y.input * x.input * chunked_.in_channels(),
                     images * y.output() * x.output() * chunked_.out_channels(),
                     problem_.out_channels * chunked_.taps() * chunked_.in_channels()}) <
           INT_MAX / 2;
  }

  /// The best tiling that the driver builds, which is the test of what the device can do.
  /// Remembered, since ranking costs more than a launch.
  const BuiltTiling& Choose() const {
    constexpr size_t kMostRemembered = 4096;
    thread_local std::map<std::tuple<const Device*, Product, ConvDirection, bool, Index>,
                          BuiltTiling>
        choices;
    if (choices.size() > kMostRemembered) choices.clear();
    const std::tuple key{ctx_.device(), product_, call_.direction, chunked_.is_pointwise(),
                         ResultWidth()};
    if (const auto known = choices.find(key); known != choices.end()) return known->second;
    for (const Tiling& tiling : RankTilings(ctx_.device_info(), product_)) {
      if (!choices.insert_or_assign(key, Build(tiling)).first->second.refusal) break;
    }
    return choices.at(key);
  }

  BuiltTiling Build(const Tiling& tiling) const {
    Specialization specialization = tiling.Specialize(product_);
    specialization.Define("POINTWISE", chunked_.is_pointwise() ? 1 : 0);
    KernelName kernel = kWeightGemm;
    if (!product_.is_weight_gradient) {
      specialization.Define("BACKWARD", is_backward() ? 1 : 0).Define("WIDTH", ResultWidth());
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
  Index in_channels() const { return problem_.in_channels / problem_.groups; }
  Index out_channels() const { return problem_.out_channels / problem_.groups; }

  Product Describe() const {
    const ConvAxis& y = chunked_.y();
    const ConvAxis& x = chunked_.x();
    const DataType type = call_.first.type();
    const Index pixels = problem_.batch * y.output() * x.output();
    const Index window = chunked_.taps() * chunked_.in_channels();
    const bool is_weight_gradient = call_.direction == ConvDirection::kWeightGradient;
    const bool taps_overlap = y.kernel > y.stride || x.kernel > x.stride;
    const bool steps_span_taps = !is_backward() && chunked_.in_channels() * SizeOf(type) <= 48;
    Product product{
        .rows = pixels,
        .columns = out_channels(),
        .depth = window,
        .copies = problem_.groups,
        .type = type,
        .compensated = type == DataType::kFloat && ctx_.precision() != Precision::kTf32,
        .is_weight_gradient = is_weight_gradient,
        .rereads = taps_overlap && ((is_weight_gradient && SizeOf(type) == 2) || steps_span_taps)};
    if (is_backward()) {
      product.rows = problem_.batch * CeilDiv(y.input, y.stride) * CeilDiv(x.input, x.stride);
      product.columns = in_channels();
      product.depth = MostPhaseTaps(y) * MostPhaseTaps(x) * chunked_.out_channels();
      product.copies *= y.stride * x.stride;
    } else if (is_weight_gradient) {
      product.rows = out_channels();
      product.columns = window;
      product.depth = pixels;
    }
    return product;
  }

  static Index PhaseTapStride(const ConvAxis& axis) {
    return axis.stride / std::gcd(axis.stride, axis.dilation);
  }
  static Index MostPhaseTaps(const ConvAxis& axis) {
    return CeilDiv(axis.kernel, PhaseTapStride(axis));
  }

  Index ResultWidth() const {
    const Epilogue& epilogue = call_.epilogue;
    return VectorWidth(product_.columns,
                       {call_.result, epilogue.residual, epilogue.scale, epilogue.shift});
  }

  Grid GridOf(const Tiling& tiling) const {
    const Index tiles = CeilDiv(product_.rows, tiling.tile.m) * product_.copies / problem_.groups *
                        CeilDiv(product_.columns, tiling.tile.n);
    return Grid::Groups({tiles, tiling.splits, problem_.groups}, {tiling.tile.threads(), 1, 1});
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
    const Tensor source = is_backward() ? chunked_.OutputGradient(ctx_, call_.first)
                                        : chunked_.Input(ctx_, call_.first);
    const Tensor weights = tiling.rounds_weights(product_)
                               ? chunked_.RoundedWeights(ctx_, call_.second, is_backward())
                               : chunked_.Weights(ctx_, call_.second);
    const Index channels = product_.columns * problem_.groups;
    Tensor partials;
    Tensor moments;
    if (tiling.splits > 1) {
      partials = ctx_.Allocate({tiling.splits, call_.result.count()}, DataType::kFloat);
    } else if (call_.epilogue.moments != nullptr && !is_backward()) {
      moments =
          ctx_.Allocate({CeilDiv(product_.rows, tiling.tile.m), 2, channels}, DataType::kFloat);
      *call_.epilogue.moments = moments;
    }
    const ImageGemm gemm{ImageAxis(chunked_.y()),
                         ImageAxis(chunked_.x()),
                         AsInt(product_.rows),
                         AsInt(product_.columns),
                         AsInt(problem_.groups),
                         AsInt(is_backward() ? out_channels() : in_channels()),
                         is_backward() ? chunked_.out_channels() : chunked_.in_channels(),
                         CeilDiv(product_.columns, tiling.tile.n),
                         AsInt(CeilDiv(product_.steps(), tiling.splits)),
                         AsInt(call_.result.count())};
    ctx_.Launch(kImageGemm, specialization, GridOf(tiling), gemm, source, weights, call_.result,
                partials, moments, call_.epilogue);
    if (partials) FinishSplitSum(ctx_, partials, channels, call_.epilogue, call_.result);
  }

  static WeightGemmAxis WeightAxis(const ConvAxis& axis) {
    return {AsInt(axis.input),    AsInt(axis.stride), AsInt(axis.pad),
            AsInt(axis.dilation), axis.kernel,        axis.output()};
  }

  void LaunchWeights(const Tiling& tiling, const Specialization& specialization) const {
    const Tensor x = chunked_.Input(ctx_, call_.first);
    const Tensor dy = chunked_.OutputGradient(ctx_, call_.second);
    const Destination wanted{call_.result, static_cast<bool>(call_.epilogue.residual)};
    const bool is_direct = chunked_.keeps_weights() && wanted.tensor.offset() % 4 == 0;
    const Index count = problem_.out_channels * product_.columns;
    const Destination dw =
        is_direct ? wanted : Destination{ctx_.Allocate({count}, DataType::kFloat)};
    const Destination written =
        tiling.splits > 1 ? Destination{ctx_.Allocate({tiling.splits, count}, DataType::kFloat)}
                          : dw;

    const WeightGemm gemm{WeightAxis(chunked_.y()),
                          WeightAxis(chunked_.x()),
                          AsInt(product_.depth),
                          AsInt(product_.rows),
                          AsInt(product_.columns),
                          AsInt(problem_.groups),
                          chunked_.in_channels(),
                          CeilDiv(product_.columns, tiling.tile.n),
                          AsInt(CeilDiv(product_.steps(), tiling.splits))};
    ctx_.Launch(kWeightGemm, specialization, GridOf(tiling), gemm, x, dy, written.tensor,
                written.add ? 1 : 0);
    if (tiling.splits > 1) {
      FinishSplitSum(ctx_, written.tensor, product_.columns,
                     {.residual = dw.add ? dw.tensor : Tensor()}, dw.tensor);
    }
    if (!is_direct) chunked_.RestoreWeightGradient(ctx_, dw.tensor, wanted);
  }

  const Context& ctx_;
  const ConvCall& call_;
  const ConvProblem& problem_;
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
    if ((ctx.device_info().ptx_arch < 80) != emulated_) return "the device has no such matrix unit";
    if (call.first.type() == DataType::kDouble) return "matrix units are not used for double";
    if (call.problem.axes.size() > 2) return "it has more than two spatial axes";
    if (call.problem.weight_shape().count(2) > kMostTaps) return "the filter has too many taps";
    if (call.problem.groups > USHRT_MAX) return "it has too many groups";
    if (call.direction == ConvDirection::kDataGradient) {
      if (auto refusal = WhyNotByPhases(call.problem)) return refusal;
    }
    const MatrixCall matrix(ctx, call);
    if (!matrix.fits_indices()) return "a padded operand would be too large";
    return matrix.Choose().refusal;
  }

  bool takes_gapped_result() const override { return true; }

  // Compensated products run at 1.4 times the rate of plain fp32, which a padded tile uses up.
  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    const Product product = MatrixCall(ctx, call).product();
    if (!product.compensated) return true;
    const auto fills = [](Index size, Index tile) { return 4 * size >= 3 * RoundUp(size, tile); };
    return fills(product.rows, 64) && fills(product.columns, 64) && product.depth >= 64;
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const Tiling& tiling : RankTilings(ctx.device_info(), MatrixCall(ctx, call).product())) {
      variants.push_back(tiling.ToVariant());
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const MatrixCall matrix(ctx, call);
    const BuiltTiling built =
        call.variant.empty() ? matrix.Choose() : matrix.Build(Tiling::FromVariant(call.variant));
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

}  // namespace caffe::ops
