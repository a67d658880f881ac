#include "caffe/ops/conv/tensor_core/chunked.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"

namespace caffe::ops::tensor_core {
namespace {

constexpr std::string_view kRepackFile = "ops/conv/tensor_core/repack.cl";
constexpr Kernel<Index, Index, Index, Index, Index, Divisor, Divisor, In, Out> kPadPieces{
    kRepackFile, "pad_pieces"};
constexpr Kernel<Index, Divisor, Divisor, Plain<WeightMap>, In, Out> kRestateWeights{
    kRepackFile, "restate_weights"};
constexpr Kernel<Index, In, Out> kRoundWeights{kRepackFile, "round_weights"};
constexpr Kernel<Index, Divisor, Divisor, Divisor, Index, In, Out> kRoundTransposedWeights{
    kRepackFile, "round_transposed_weights"};

Specialization RepackingOf(DataType type) {
  return Specialization(type).Define("WIDTH", 16 / SizeOf(type));
}

}  // namespace

ChunkedProblem::ChunkedProblem(const ConvCall& call, const Limits& limits)
    : call_(call),
      chunk_(16 / SizeOf(call.first.type())),
      least_copy_bytes_(limits.copy_bytes),
      groups_(call.problem.groups),
      channels_(call.problem.in_channels / groups_),
      filters_(call.problem.out_channels / groups_) {
  std::ranges::copy_backward(call.problem.axes, axes_.end());
  unfolded_x_ = axes_[2];
  MergeGroups(limits.group_width);
  // A data gradient would have to be unfolded again.
  if (call.direction != ConvDirection::kDataGradient && call.problem.groups == 1) FoldPixels();
}

// The more the better, and better still if that aligns them.
void ChunkedProblem::MergeGroups(Index width) {
  const auto worth = [&](Index merged) {
    const Index alignment = std::gcd(merged * std::gcd(channels_, filters_), chunk_);
    return merged * (alignment == 1 ? 1 : alignment == chunk_ ? 4 : 3);
  };
  Index best = 1;
  for (Index merged = 2; merged * std::max(channels_, filters_) <= width; ++merged) {
    if (groups_ % merged == 0 && worth(merged) > worth(best)) best = merged;
  }
  groups_ /= best;
  channels_ *= best;
  filters_ *= best;
}

// A pixel takes in those that the stride passes over, or if they fit the same chunks, a whole row
// of the window.
void ChunkedProblem::FoldPixels() {
  ConvAxis& x = axes_[2];
  if (channels_ % chunk_ == 0 || x.dilation > 1) return;
  const bool takes_row = x.kernel * channels_ <= Padded(x.stride * channels_);
  const Index pixels = takes_row ? x.kernel : x.stride;
  const Index taps = CeilDiv(x.kernel, pixels);
  if (taps * Padded(pixels * channels_) >= x.kernel * Padded(channels_)) return;
  is_folded_ = true;
  channels_ *= pixels;
  x = {.input = x.output() + taps - 1, .kernel = taps};
}

Index ChunkedProblem::input_pixels() const {
  return call_.problem.batch * axes_[0].input * axes_[1].input * axes_[2].input;
}

Index ChunkedProblem::output_pixels() const {
  return call_.problem.batch * axes_[0].output() * axes_[1].output() * axes_[2].output();
}

bool ChunkedProblem::is_pointwise() const {
  return std::ranges::all_of(axes_, [](const ConvAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0;
  });
}

bool ChunkedProblem::fits_indices() const {
  return groups_ * std::max({input_pixels() * Padded(channels_), output_pixels() * Padded(filters_),
                             Padded(filters_) * taps() * Padded(channels_)}) <
         INT_MAX / 2;
}

const Tensor& ChunkedProblem::dy() const {
  return call_.direction == ConvDirection::kDataGradient ? call_.first : call_.second;
}

ChunkedProblem::Access ChunkedProblem::AccessTo(const Tensor& tensor, Index run,
                                                bool is_changed) const {
  const Index bytes = std::gcd(std::gcd(run, tensor.offset()), chunk_) * SizeOf(tensor.type());
  if (is_changed || bytes < least_copy_bytes_) return {Padded(run), 16, true};
  return {run, bytes, false};
}

ChunkedProblem::Access ChunkedProblem::input_access() const {
  return AccessTo(call_.first, channels_, is_folded_);
}

ChunkedProblem::Access ChunkedProblem::weight_access() const {
  return AccessTo(call_.second, channels_, changes_weights());
}

ChunkedProblem::Access ChunkedProblem::output_gradient_access() const {
  return AccessTo(dy(), filters_, false);
}

Tensor ChunkedProblem::Input(const Context& ctx) const {
  if (!input_access().is_scratch) return call_.first;
  if (!is_folded_) return Pad(ctx, call_.first, {channels_, channels_});
  const Index pixel = call_.problem.in_channels;
  return Pad(ctx, call_.first,
             {unfolded_x_.input * pixel, channels_, axes_[2].input, unfolded_x_.stride * pixel,
              unfolded_x_.pad * pixel});
}

Tensor ChunkedProblem::OutputGradient(const Context& ctx) const {
  return output_gradient_access().is_scratch ? Pad(ctx, dy(), {filters_, filters_}) : dy();
}

double ChunkedProblem::PaddingCycles() const {
  const auto cycles = [&](const Access& access, Index pixels) {
    return access.is_scratch ? 5000 + static_cast<double>(pixels * groups_ * access.run) / 500 : 0;
  };
  const ConvDirection direction = call_.direction;
  return (direction != ConvDirection::kDataGradient ? cycles(input_access(), input_pixels()) : 0) +
         (direction != ConvDirection::kForward ? cycles(output_gradient_access(), output_pixels())
                                               : 0);
}

Tensor ChunkedProblem::Weights(const Context& ctx) const {
  const Tensor& w = call_.second;
  if (!weight_access().is_scratch) return w;
  Tensor restated = ctx.Allocate({groups_ * filters_, taps(), Padded(channels_)}, w.type());
  const Index chunks = restated.count() / chunk_;
  ctx.Launch(kRestateWeights, RepackingOf(w.type()), Grid::Items(chunks), chunks,
             CeilDiv(channels_, chunk_), taps(), weight_map(), w, restated);
  return restated;
}

Tensor ChunkedProblem::RoundedWeights(const Context& ctx) const {
  const Specialization floats = RepackingOf(DataType::kFloat);
  if (call_.direction == ConvDirection::kForward) {
    const Tensor padded = Weights(ctx);
    Tensor rounded = ctx.AllocateLike(padded);
    const Index chunks = padded.count() / chunk_;
    ctx.Launch(kRoundWeights, floats, Grid::Items(chunks), chunks, padded, rounded);
    return rounded;
  }
  const Index rows = call_.second.count() / filters_;
  const Index sectors = CeilDiv(filters_, 2 * chunk_);
  Tensor rounded = ctx.Allocate({rows, Padded(filters_)}, DataType::kFloat);
  ctx.Launch(kRoundTransposedWeights, floats, Grid::Items(rows * sectors * 2), rows * sectors * 2,
             channels_, sectors, taps(), filters_, call_.second, rounded);
  return rounded;
}

WeightMap ChunkedProblem::weight_map() const {
  const ConvProblem& problem = call_.problem;
  const Index group_channels = problem.in_channels / problem.groups;
  return {AsInt(is_folded_ ? channels_ : group_channels),
          AsInt(unfolded_x_.kernel * group_channels),
          AsInt(axes_[0].kernel * axes_[1].kernel),
          AsInt(group_channels),
          problem.out_channels / problem.groups,
          problem.groups / groups_,
          axes_[2].kernel};
}

Tensor ChunkedProblem::Pad(const Context& ctx, const Tensor& tensor, const Cut& cut) const {
  const Index piece_chunks = CeilDiv(cut.piece, chunk_);
  const Index chunks = tensor.count() / cut.length * cut.pieces * piece_chunks;
  Tensor padded = ctx.Allocate({chunks * chunk_}, tensor.type());
  ctx.Launch(kPadPieces, RepackingOf(tensor.type()), Grid::Items(chunks), chunks, cut.length,
             cut.shift, cut.pieces > 1 ? cut.advance : 0, cut.piece, piece_chunks, cut.pieces,
             tensor, padded);
  return padded;
}

}  // namespace caffe::ops::tensor_core
