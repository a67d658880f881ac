#include "caffe/ops/conv/im2col_gemm/im2col_gemm.hpp"

#include <algorithm>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/depthwise/geometry.hpp"
#include "caffe/ops/conv/implicit_gemm/geometry.hpp"
#include "caffe/ops/conv/split_sum.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kIm2colGemmFile = "ops/conv/im2col_gemm/im2col_gemm.cl";
constexpr Kernel<Plain<GemmGeometry>, Divisor, Index, Index, In, Out> kUnfoldBand{kIm2colGemmFile,
                                                                                  "unfold_band"};
constexpr Kernel<Plain<GemmGeometry>, Index, Index, Index, Index, In, Out> kFoldBand{
    kIm2colGemmFile, "fold_band"};

constexpr Index kIm2colScratchMib = 256;

/// A run of the batch's output pixels.
struct PixelBand {
  Index first;
  Index size;

  /// Its part of a dense channels-last image, as a matrix. No image gives no matrix.
  Tensor Of(const Tensor& image, Index channels) const {
    if (!image) return {};
    return {image.memory(),
            image.offset() + first * channels,
            {size, channels},
            RowMajor(image.type())};
  }
};

/// For its geometry: in every direction, the image is unfolded as it is for the forward one.
ConvCall AsForwardCall(ConvCall call) {
  call.direction = ConvDirection::kForward;
  return call;
}

/// One call. The columns of a pointwise problem are its input, so that is a single product.
class Im2colGemmRun {
 public:
  Im2colGemmRun(const Context& ctx, const ConvCall& call)
      : ctx_(ctx),
        call_(call),
        problem_(call.problem),
        type_(call.first.type()),
        forward_(AsForwardCall(call)),
        pixels_(problem_.output_shape().count() / problem_.out_channels),
        row_size_(problem_.groups * forward_.depth) {
    ctx_.notes = nullptr;
  }

  void Forward() {
    for (const PixelBand& band : Bands(type_)) {
      Epilogue epilogue = call_.epilogue;
      epilogue.residual = band.Of(epilogue.residual, problem_.out_channels);
      if (band.size < pixels_) epilogue.moments = nullptr;
      Convolve(ctx_, Product(band), Unfold(band), call_.second,
               band.Of(call_.result, problem_.out_channels), epilogue);
    }
  }

  /// Neighbouring bands reach the same pixels of dx, so they are summed in `real` first.
  void DataGradient() {
    if (problem_.is_pointwise()) {
      ConvolveDataGradient(ctx_, Product({0, pixels_}), call_.first, call_.second, call_.result,
                           call_.epilogue);
      return;
    }
    // Columns of 16 bits would round every tap's share. TF32 holds 16-bit operands exactly.
    const DataType real = RealTypeOf(type_);
    Context wide = real == type_ ? ctx_ : ctx_.WithPrecision(Precision::kTf32);
    const auto widen = [&](const Tensor& tensor) {
      return InFormat(wide, tensor.Reshaped({tensor.count()}), RowMajor(real));
    };
    const Tensor weights = widen(call_.second);
    const Tensor sums = ctx_.Allocate({call_.result.count()}, real);
    Fill(ctx_, sums, 0);
    for (const PixelBand& band : Bands(real)) {
      const Tensor columns = ctx_.Allocate({band.size, row_size_}, real);
      ConvolveDataGradient(wide, Product(band), widen(band.Of(call_.first, problem_.out_channels)),
                           weights, columns);
      Fold(band, columns, sums);
    }
    FinishSplitSum(ctx_, sums, problem_.in_channels, call_.epilogue, call_.result);
  }

  void WeightGradient() {
    for (const PixelBand& band : Bands(type_)) {
      ConvolveWeightGradient(ctx_, Product(band), Unfold(band),
                             band.Of(call_.second, problem_.out_channels),
                             {call_.result, band.first > 0 || call_.epilogue.residual});
    }
  }

 private:
  std::vector<PixelBand> Bands(DataType column_type) const {
    if (problem_.is_pointwise()) return {{0, pixels_}};
    // Bands that start on a multiple of this many pixels are as well aligned as their images.
    constexpr Index kAlignment = 8;
    const DeviceInfo& device = ctx_.device_info();
    const Index mib =
        call_.variant.empty() ? kIm2colScratchMib : FieldOf(call_.variant, "scratch_mib");
    const Index bytes =
        std::min({mib << 20, device.max_allocation_bytes, device.global_bytes / 32});
    const Index most = std::max<Index>(bytes / (row_size_ * SizeOf(column_type)) / kAlignment, 1);
    const Index size = RoundUp(CeilDiv(pixels_, CeilDiv(pixels_, most * kAlignment)), kAlignment);
    std::vector<PixelBand> bands;
    for (Index first = 0; first < pixels_; first += size) {
      bands.push_back({first, std::min(size, pixels_ - first)});
    }
    return bands;
  }

  /// The filters are its matrix as they lie.
  ConvProblem Product(const PixelBand& band) const {
    return {band.size, row_size_, problem_.out_channels, problem_.groups};
  }

  Tensor Unfold(const PixelBand& band) const {
    if (problem_.is_pointwise()) return call_.first;
    Tensor columns = ctx_.Allocate({band.size, row_size_}, type_);
    const Index width = VectorWidth(forward_.geometry.channels.value, {call_.first});
    ctx_.Launch(kUnfoldBand, forward_.Specialize(type_, true).Define("WIDTH", width),
                Grid::Items(columns.count() / width), forward_.geometry, forward_.depth, band.first,
                columns.count(), call_.first, columns);
    return columns;
  }

  void Fold(const PixelBand& band, const Tensor& columns, const Tensor& sums) const {
    const ConvAxis& outer = problem_.axes.front();
    const Index begin = StartOfInputRow(band.first, 0);
    const Index end =
        StartOfInputRow(band.first + band.size - 1, (outer.kernel - 1) * outer.dilation + 1);
    const Index width = VectorWidth(forward_.geometry.channels.value, {columns});
    ctx_.Launch(kFoldBand, forward_.Specialize(columns.type(), true).Define("WIDTH", width),
                Grid::Items((end - begin) / width), forward_.geometry, band.first, band.size, begin,
                end, columns, sums);
  }

  /// Where dx has the slice of its outermost axis that lies `below` the first that `pixel` reads.
  Index StartOfInputRow(Index pixel, Index below) const {
    const ConvAxis& outer = problem_.axes.front();
    const Index rows = pixel / problem_.output_shape().count(3);
    const Index row = rows % outer.output() * outer.stride - outer.pad + below;
    return (rows / outer.output() * outer.input + std::clamp<Index>(row, 0, outer.input)) *
           problem_.input_shape().count(3) * problem_.in_channels;
  }

  Context ctx_;
  const ConvCall& call_;
  const ConvProblem& problem_;
  DataType type_;
  ImplicitGemm forward_;
  Index pixels_;
  Index row_size_;  ///< The elements that one pixel unfolds to.
};

class Im2colGemmAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "im2col_gemm"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (!WhyNotDepthwise(call.problem)) return kDepthwiseIsFaster;
    if (call.problem.axes.empty()) return "it has no spatial axes to unfold";
    return ImplicitGemm::Refusal(AsForwardCall(call));
  }

  bool IsPreferred(const Context& /*ctx*/, const ConvCall& /*call*/) const override {
    return false;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    Im2colGemmRun run(ctx, call);
    if (call.direction == ConvDirection::kForward) {
      run.Forward();
    } else if (call.direction == ConvDirection::kDataGradient) {
      run.DataGradient();
    } else {
      run.WeightGradient();
    }
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& Im2colGemm() {
  static const Im2colGemmAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
