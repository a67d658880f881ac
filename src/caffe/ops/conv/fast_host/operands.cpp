#include "caffe/ops/conv/fast_host/operands.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/simd/gate.hpp"
#include "caffe/ops/simd/operands.hpp"

namespace caffe::ops {

Index TapsOf(const ConvProblem& problem) {
  Index taps = 1;
  for (const ConvAxis& axis : problem.axes) taps *= axis.kernel;
  return taps;
}

Index CyclesOf(const ConvCall& call) {
  constexpr double kFlopsInACycle = 24;
  return static_cast<Index>(call.problem.flops() / kFlopsInACycle) + call.result.count() / 2 +
         call.second.count() / 2;
}

simd::Output OutputOf(const ConvCall& call) {
  const Epilogue& epilogue = call.epilogue;
  const Formula* const formula = epilogue.activation.formula;
  return {.result = simd::RowsOf<float>(call.result, call.result_channels()),
          .residual = simd::RowsOf<const float>(epilogue.residual, call.result_channels()),
          .scale = FloatsOf(epilogue.scale),
          .shift = FloatsOf(epilogue.shift),
          .relu = simd::ReluOf(epilogue.activation),
          .gate = formula != nullptr ? simd::GateOf(*formula) : std::nullopt};
}

PlainSums::PlainSums(const Context& ctx, const ConvCall& call)
    : call_(call), is_result_(call.result.is_dense() && !call.epilogue.Accumulates(call.result)) {
  const bool is_weights = call.direction == ConvDirection::kWeightGradient;
  const Index columns = call.result_channels() * (is_weights ? TapsOf(call.problem) : 1);
  const Shape shape{call.result.count() / columns, columns};
  sums_ = is_result_ ? call.result.Reshaped(shape, Layout::kChannelsLast)
                     : ctx.Allocate(shape, ChannelsLast(DataType::kFloat));
}

void PlainSums::Finish() const {
  const auto& [scale, shift, residual, activation, moments] = call_.epilogue;
  if (is_result_ && !scale && !shift && !residual && activation.is_identity()) return;
  const Index columns = sums_.shape()[1];
  const simd::Rows<const float> sums{data(), columns};
  simd::Output output = OutputOf(call_);
  if (call_.direction == ConvDirection::kWeightGradient) {
    output.result.pitch = output.residual.pitch = columns;
  }
  ForEachRange(sums_.count() / columns, columns, [&](IndexRange rows) {
    simd::ActiveKernels().finish(sums.From(rows.first), rows.size(), columns,
                                 output.From(rows.first, 0));
  });
}

void AddParts(const Tensor& parts, float* sums) {
  const Index count = parts.shape()[0];
  const Index size = parts.shape().count(1);
  const std::vector<float> ones(count, 1);
  const float* const first = FloatsOf(parts);
  ForEachRange(size, count, [&](IndexRange range) {
    std::vector<const float*> rows(count);
    for (Index i = 0; i < count; ++i) rows[i] = first + i * size + range.first;
    simd::ActiveKernels().sum_scaled_rows(ones, rows.data(), range.size(), sums + range.first);
  });
}

std::optional<ConvProblem> AsForwardProblem(const ConvCall& call) {
  if (call.direction == ConvDirection::kWeightGradient) return std::nullopt;
  ConvProblem problem = call.problem;
  if (call.direction == ConvDirection::kForward) return problem;
  std::swap(problem.in_channels, problem.out_channels);
  for (ConvAxis& axis : problem.axes) {
    axis.input = axis.output();
    axis.pad = (axis.kernel - 1) * axis.dilation - axis.pad;
    if (axis.stride != 1 || axis.pad < 0) return std::nullopt;
  }
  return problem;
}

void GatherFilters(const ConvCall& call, Index group, IndexRange outputs, float* to,
                   Index channel_pitch, Index tap_pitch) {
  const ConvProblem& problem = call.problem;
  const bool is_forward = call.direction == ConvDirection::kForward;
  const Index taps = TapsOf(problem);
  const Index filter_size = problem.in_channels / problem.groups * taps;
  const Index filters = problem.out_channels / problem.groups;
  const Index inputs = is_forward ? filter_size / taps : filters;
  const Index input_pitch = is_forward ? taps : filter_size;
  const Index output_pitch = is_forward ? filter_size : taps;
  const float* const from =
      FloatsOf(call.second) + group * filters * filter_size + outputs.first * output_pitch;

  const Index panel = simd::ActiveKernels().panel;
  if (outputs.size() < panel) std::fill_n(to, inputs * taps * panel, 0.0F);
  if (is_forward && channel_pitch == taps * tap_pitch) {
    return TransposeMatrix(outputs.size(), filter_size, from, output_pitch, to, tap_pitch);
  }
  if (!is_forward) to += (taps - 1) * std::exchange(tap_pitch, -tap_pitch);
  for (Index i = 0; i < inputs; ++i) {
    if (output_pitch == 1) {
      std::copy_n(from + i * input_pitch, outputs.size(), to + i * channel_pitch);
    } else {
      TransposeMatrix(outputs.size(), taps, from + i * input_pitch, output_pitch,
                      to + i * channel_pitch, tap_pitch);
    }
  }
}

Patches::Patches(const Context& ctx, const ConvProblem& problem, const Tensor& images)
    : problem_(problem),
      images_(images),
      pitches_(problem.axes.size() + 1, problem.in_channels),
      outputs_(problem.axes.size()),
      run_length_(problem.in_channels / problem.groups) {
  for (size_t a = problem.axes.size(); a-- > 0;) {
    const ConvAxis& axis = problem.axes[a];
    pitches_[a] = pitches_[a + 1] * (axis.input + 2 * axis.pad);
    outputs_[a] = axis.output();
    const Index tap_pitch = axis.dilation * pitches_[a + 1];
    if (run_offsets_.size() == 1 && tap_pitch == run_length_) {
      run_length_ *= axis.kernel;
      continue;
    }
    const size_t inner_runs = run_offsets_.size();
    for (Index tap = 1; tap < axis.kernel; ++tap) {
      for (size_t i = 0; i < inner_runs; ++i) {
        run_offsets_.push_back(run_offsets_[i] + tap * tap_pitch);
      }
    }
  }
  if (problem.batch * pitches_[0] != images.count()) Pad(ctx);
}

void Patches::Pad(const Context& ctx) {
  const Tensor padded = ctx.Allocate({problem_.batch, pitches_[0]}, DataType::kFloat);
  const std::vector<ConvAxis>& axes = problem_.axes;
  const Index line_pitch = pitches_[axes.size() - 1];
  const Index margin = axes.back().pad * problem_.in_channels;
  const Index length = line_pitch - 2 * margin;
  // The number of a padded line in the images, or -1.
  const auto source_of = [&](Index line) {
    Index source = 0;
    Index lines = 1;
    for (size_t a = axes.size() - 1; a-- > 0;) {
      const Index extent = axes[a].input + 2 * axes[a].pad;
      const Index at = line % extent - axes[a].pad;
      if (at < 0 || at >= axes[a].input) return Index{-1};
      source += at * lines;
      lines *= axes[a].input;
      line /= extent;
    }
    return source + line * lines;
  };
  const float* const from = FloatsOf(images_);
  float* const all = FloatsOf(padded);
  ForEachRange(padded.count() / line_pitch, line_pitch / 2, [&](IndexRange lines) {
    for (Index line = lines.first; line < lines.last; ++line) {
      float* const to = all + line * line_pitch;
      const Index source = source_of(line);
      std::fill_n(to, source < 0 ? line_pitch : margin, 0.0F);
      if (source < 0) continue;
      std::fill_n(std::copy_n(from + source * length, length, to + margin), margin, 0.0F);
    }
  });
  images_ = padded;
}

const float* Patches::corner(Index group) const {
  return FloatsOf(images_) + group * (problem_.in_channels / problem_.groups);
}

void Patches::Locate(IndexRange pixels, Index* offsets) const {
  const bool has_axes = !outputs_.empty();
  const Index step = pitches_.back() * (has_axes ? problem_.axes.back().stride : 1);
  for (Index pixel = pixels.first; pixel < pixels.last;) {
    Index offset = 0;
    Index rest = pixel;
    for (size_t a = outputs_.size(); a-- > 0; rest /= outputs_[a]) {
      offset += rest % outputs_[a] * problem_.axes[a].stride * pitches_[a + 1];
    }
    offset += rest * pitches_[0];
    const Index line_end = has_axes ? RoundUp(pixel + 1, outputs_.back()) : pixels.last;
    for (; pixel < std::min(line_end, pixels.last); ++pixel, offset += step) *offsets++ = offset;
  }
}

ProductGrid::ProductGrid(Index rows, Index columns, Index threads, Index depth)
    : rows_(rows), columns_(columns) {
  constexpr Index kProductsForARead = 8;
  constexpr Index kProductsForAHandOver = 48;  // Of a float, from one core to another.
  Index least = std::numeric_limits<Index>::max();
  for (Index parts = 1; parts <= threads; ++parts) {
    const Index height = CeilDiv(rows, threads / parts);
    const Index width = CeilDiv(CeilDiv(columns, panel_), parts) * panel_;
    const Index handed_over =
        depth == 0 ? 0 : (height + height * width / depth) * (parts - 1) / parts;
    const Index cost =
        height * width + kProductsForARead * (height + width) + kProductsForAHandOver * handed_over;
    if (cost >= least) continue;
    least = cost;
    row_parts_ = threads / parts;
    column_parts_ = parts;
  }
}

IndexRange ProductGrid::rows(Index part) const {
  return IndexRange{0, rows_}.Part(part / column_parts_, row_parts_);
}

IndexRange ProductGrid::columns(Index part) const {
  const IndexRange panels =
      IndexRange{0, CeilDiv(columns_, panel_)}.Part(part % column_parts_, column_parts_);
  return {panels.first * panel_, std::min(panels.last * panel_, columns_)};
}

}  // namespace caffe::ops
