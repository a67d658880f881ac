#include "caffe/ops/conv/tensor_core/chunked.hpp"

namespace caffe::ops::tensor_core {
namespace {

constexpr std::string_view kRepackFile = "ops/conv/tensor_core/repack.cl";
constexpr Kernel<Index, Index, Index, Index, Divisor, Divisor, In, Out> kPadPieces{kRepackFile,
                                                                                   "pad_pieces"};
constexpr Kernel<Index, Divisor, Divisor, Index, Index, In, Out, Index> kStripPieces{
    kRepackFile, "strip_pieces"};
constexpr Kernel<Index, In, Out> kRoundWeights{kRepackFile, "round_weights"};
constexpr Kernel<Index, Divisor, Divisor, Divisor, Index, In, Out> kRoundTransposedWeights{
    kRepackFile, "round_transposed_weights"};

}  // namespace

ChunkedProblem::ChunkedProblem(const ConvCall& call)
    : chunk_(16 / SizeOf(call.first.type())),
      in_piece_(call.problem.in_channels / call.problem.groups),
      out_piece_(call.problem.out_channels / call.problem.groups) {
  const std::vector<ConvAxis>& axes = call.problem.axes;
  if (axes.size() == 2) y_ = axes.front();
  if (!axes.empty()) x_ = unfolded_x_ = axes.back();

  // A data gradient would have to be unfolded again.
  if (call.direction == ConvDirection::kDataGradient || call.problem.groups > 1 ||
      x_.dilation > 1) {
    return;
  }
  const Index folded_taps = CeilDiv(x_.kernel, x_.stride);
  if (in_piece_ % chunk_ != 0 &&
      folded_taps * RoundUp(in_piece_ * x_.stride, chunk_) < x_.kernel * in_channels()) {
    fold_ = x_.stride;
    in_piece_ *= fold_;
    x_ = {.input = x_.output() + folded_taps - 1, .kernel = folded_taps};
  }
}

bool ChunkedProblem::is_pointwise() const {
  return taps() == 1 && y_.stride * x_.stride == 1 && y_.pad + x_.pad == 0;
}

ChunkedProblem::Cut ChunkedProblem::WeightCut() const {
  return {unfolded_x_.kernel * in_piece_ / fold_, in_piece_, x_.kernel};
}

Tensor ChunkedProblem::Input(const Context& ctx, const Tensor& x) const {
  if (fold_ == 1) return Pad(ctx, x, {in_piece_, in_piece_, 1});
  const Index channels = in_piece_ / fold_;
  return Pad(ctx, x,
             {unfolded_x_.input * channels, in_piece_, x_.input, unfolded_x_.pad * channels});
}

Tensor ChunkedProblem::Weights(const Context& ctx, const Tensor& w) const {
  return Pad(ctx, w, WeightCut());
}

Tensor ChunkedProblem::RoundedWeights(const Context& ctx, const Tensor& w, bool transposed) const {
  const Specialization floats = Specialization(DataType::kFloat).Define("WIDTH", chunk_);
  if (!transposed) {
    const Tensor padded = Weights(ctx, w);
    Tensor rounded = ctx.AllocateLike(padded);
    const Index chunks = padded.count() / chunk_;
    ctx.Launch(kRoundWeights, floats, Grid::Items(chunks), chunks, padded, rounded);
    return rounded;
  }
  const Index rows = w.count() / out_piece_;
  const Index sectors = CeilDiv(out_piece_, 2 * chunk_);
  Tensor rounded = ctx.Allocate({rows, out_channels()}, DataType::kFloat);
  ctx.Launch(kRoundTransposedWeights, floats, Grid::Items(rows * sectors * 2), rows * sectors * 2,
             in_piece_, sectors, taps(), out_piece_, w, rounded);
  return rounded;
}

Tensor ChunkedProblem::OutputGradient(const Context& ctx, const Tensor& dy) const {
  return Pad(ctx, dy, {out_piece_, out_piece_, 1});
}

Tensor ChunkedProblem::Pad(const Context& ctx, const Tensor& tensor, const Cut& cut) const {
  if (cut.piece % chunk_ == 0 && tensor.offset() % chunk_ == 0 && cut.shift == 0 &&
      cut.length == cut.piece * cut.pieces) {
    return tensor;
  }
  const Index piece_chunks = CeilDiv(cut.piece, chunk_);
  const Index chunks = tensor.count() / cut.length * cut.pieces * piece_chunks;
  Tensor padded = ctx.Allocate({chunks * chunk_}, tensor.type());
  ctx.Launch(kPadPieces, Specialization(tensor.type()).Define("WIDTH", chunk_), Grid::Items(chunks),
             chunks, cut.length, cut.shift, cut.piece, piece_chunks, cut.pieces, tensor, padded);
  return padded;
}

void ChunkedProblem::RestoreWeightGradient(const Context& ctx, const Tensor& padded,
                                           const Destination& dw) const {
  const Cut cut = WeightCut();
  const Index count = dw.tensor.count();
  ctx.Launch(kStripPieces, Specialization(DataType::kFloat).Define("WIDTH", 4), Grid::Items(count),
             count, cut.length, cut.piece, in_channels(), cut.pieces, padded, dw.tensor,
             dw.add ? 1 : 0);
}

}  // namespace caffe::ops::tensor_core
