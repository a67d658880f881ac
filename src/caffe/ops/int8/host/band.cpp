#include "caffe/ops/int8/host/band.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace caffe::ops::int8::host {
namespace {

/// The new entries.
Index* Extend(std::vector<Index>& list, Index count) {
  list.resize(list.size() + count);
  return list.data() + list.size() - count;
}

Axis WindowsOf(const Plan& plan, const Axis& axis) {
  if (plan.method != Method::kWinograd) return axis;
  return {axis.input, 4, 2, axis.pad, 1, CeilDiv(axis.output, 2)};
}

}  // namespace

Band::Geometry::Geometry(const Plan& plan)
    : rows(WindowsOf(plan, plan.problem.rows)),
      columns(WindowsOf(plan, plan.problem.columns)),
      width(columns.reach(columns.output)),
      pixel_bytes(plan.method == Method::kDepthwise
                      ? plan.kernels.row_bytes()
                      : plan.problem.in_channels * plan.kernels.element_bytes()),
      row_bytes(width * pixel_bytes),
      runs(plan.method == Method::kWinograd ? 1 : rows.kernel * plan.runs_in_row) {
  for (Index run = 0; run < std::ssize(runs); ++run) {
    runs[run] = run / plan.runs_in_row * rows.dilation * row_bytes +
                run % plan.runs_in_row * plan.run_taps * columns.dilation * pixel_bytes;
  }
}

Index Band::Geometry::RowsOfImage(Index window_rows) const {
  const Index images = CeilDiv(window_rows - 1, rows.output) + 1;
  return window_rows * rows.stride + images * rows.extent();
}

Band::Band(const Plan& plan, const Geometry& geometry, Index window_rows, std::byte* image)
    : plan_(plan),
      geometry_(geometry),
      image_(image),
      pad_(std::min(geometry.columns.pad, geometry.width)),
      inputs_(std::min(geometry.columns.input, geometry.width - pad_)) {
  sources_.reserve(geometry.RowsOfImage(window_rows));
  starts_.reserve(window_rows * geometry.columns.output);
  pixels_.reserve(starts_.capacity() * (plan.method == Method::kWinograd ? 4 : 1));
}

void Band::MoveTo(IndexRange window_rows) {
  const Axis& rows = geometry_.rows;
  sources_.clear();
  starts_.clear();
  pixels_.clear();
  for (Index at = window_rows.first, count = 0; at < window_rows.last; at += count) {
    const Index image = at / rows.output;
    const Index first = at % rows.output;
    count = std::min(rows.output - first, window_rows.last - at);
    AddWindows(image, first, count, std::ssize(sources_) * geometry_.row_bytes);
    if (plan_.gathers_in_place()) continue;
    const Index top = first * rows.stride - rows.pad;
    const Index reach = rows.reach(count);
    Index* const sources = Extend(sources_, reach);
    for (Index y = top; y < top + reach; ++y) {
      sources[y - top] = y >= 0 && y < rows.input ? image * rows.input + y : -1;
    }
  }
}

void Band::AddWindows(Index image, Index row, Index rows, Index start) {
  const Index height = plan_.problem.rows.output;
  const Index width = plan_.problem.columns.output;
  const Index across = geometry_.columns.output;
  const Index step = geometry_.columns.stride * geometry_.pixel_bytes;
  const Index row_step = geometry_.rows.stride * geometry_.row_bytes;
  const bool are_tiles = plan_.method == Method::kWinograd;
  Index* starts = Extend(starts_, rows * across);
  Index* pixels = Extend(pixels_, rows * across * (are_tiles ? 4 : 1));
  for (Index column = 0; column < across; ++column) starts[column] = start + column * step;
  if (across == 1) {
    for (Index i = 1; i < rows; ++i) starts[i] = start + i * row_step;
  } else {
    for (Index i = across; i < rows * across; ++i) starts[i] = starts[i - across] + row_step;
  }
  if (!are_tiles) return std::iota(pixels, pixels + rows * across, (image * height + row) * width);
  for (Index top = 2 * row; top < 2 * (row + rows); top += 2) {
    for (Index corner = 0; corner < 4 * across; ++corner) {
      const Index y = top + corner / 2 % 2;
      const Index x = corner / 4 * 2 + corner % 2;
      *pixels++ = y < height && x < width ? (image * height + y) * width + x : -1;
    }
  }
}

void Band::Prepare(const std::uint8_t* x) const {
  const Problem& problem = plan_.problem;
  const Index pixel_bytes = geometry_.pixel_bytes;
  const int zero = plan_.kernels.ZeroElement(problem.zero_point);
  const bool rows_touch = inputs_ == geometry_.width && inputs_ == problem.columns.input;
  for (Index row = 0, count = 1; row < std::ssize(sources_); row += count, count = 1) {
    const Index source = sources_[row];
    std::byte* const to = image_ + row * geometry_.row_bytes;
    if (source < 0) {
      std::memset(to, zero, geometry_.row_bytes);
      continue;
    }
    while (rows_touch && row + count < std::ssize(sources_) &&
           sources_[row + count] == source + count) {
      ++count;
    }
    std::memset(to, zero, pad_ * pixel_bytes);
    plan_.kernels.prepare(x + source * problem.columns.input * problem.in_channels,
                          count * inputs_ * problem.in_channels, problem.zero_point,
                          to + pad_ * pixel_bytes);
    const Index end = (pad_ + inputs_) * pixel_bytes;
    std::memset(to + end, zero, geometry_.row_bytes - end);
  }
}

void Band::SpreadPanel(const std::uint8_t* x, Index panel) const {
  const Problem& problem = plan_.problem;
  ChannelRow row{nullptr, plan_.CountFilters(panel), inputs_,           problem.in_channels,
                 pad_,    geometry_.width,           problem.zero_point};
  x += plan_.FirstFilter(panel);
  std::byte* to = image_;
  for (const Index source : sources_) {
    if (source < 0) {
      std::memset(to, plan_.kernels.ZeroElement(problem.zero_point), geometry_.row_bytes);
    } else {
      row.first = x + source * problem.columns.input * problem.in_channels;
      plan_.kernels.spread(row, to);
    }
    to += geometry_.row_bytes;
  }
}

}  // namespace caffe::ops::int8::host
