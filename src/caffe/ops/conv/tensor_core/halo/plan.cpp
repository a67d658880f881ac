#include "caffe/ops/conv/tensor_core/halo/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace caffe::ops::tensor_core {
namespace {

// The limits of image.cl and weights.cl.
constexpr Index kMostSlots = 40;
constexpr Index kMostWindowChunks = 512;

constexpr Index kMostHaloSlots = 4;

// Unit, warpgroups, blocks, columns, and whether it is direct.
// clang-format off
constexpr HaloTeam kImageTeams[] = {
    {MatrixUnit::kWgmma,    2, 1, 256, false},
    {MatrixUnit::kWgmma,    2, 1, 192, false},
    {MatrixUnit::kWgmma,    2, 2, 128, false},
    {MatrixUnit::kWgmma,    3, 1, 128, false},
    {MatrixUnit::kWgmma,    2, 1, 128, false},
    {MatrixUnit::kWgmma,    2, 2,  96, false},
    {MatrixUnit::kWgmma,    3, 2,  64, false},
    {MatrixUnit::kWgmma,    4, 1,  64, false},
    {MatrixUnit::kWgmma,    2, 1,  64, false},
    {MatrixUnit::kWgmma,    4, 2,  32, false},
    {MatrixUnit::kWgmma,    2, 2,  32, false},
    {MatrixUnit::kWgmma,    2, 2, 128, true},
    {MatrixUnit::kWgmma,    3, 1, 128, true},
    {MatrixUnit::kWgmma,    3, 2,  96, true},
    {MatrixUnit::kWgmma,    3, 2,  64, true},
    {MatrixUnit::kWgmma,    2, 2,  64, true},
    {MatrixUnit::kWgmma,    4, 2,  32, true},
    {MatrixUnit::kWgmma,    2, 4,  32, true},
    {MatrixUnit::kEmulated, 1, 2,  32, false},
    {MatrixUnit::kEmulated, 1, 2,  32, true},
};

constexpr HaloTeam kWeightTeams[] = {
    {MatrixUnit::kWgmma,    2, 2, 128, false},
    {MatrixUnit::kWgmma,    3, 3,  64, false},
    {MatrixUnit::kWgmma,    5, 1,  64, false},
    {MatrixUnit::kWgmma,    3, 3,  32, false},
    {MatrixUnit::kWgmma,    5, 1,  32, false},
    {MatrixUnit::kEmulated, 1, 2,  32, false},
};
// clang-format on

WalkedAxis Walk(const ConvAxis& axis, bool is_backward) {
  if (!is_backward) {
    return {axis.input, axis.kernel, axis.stride, axis.pad, axis.dilation, axis.output()};
  }
  const Index taps = CeilDiv(axis.kernel, axis.stride);
  const Index shift = axis.pad % axis.stride;
  return {axis.output(),
          taps,
          1,
          (taps - 1) * axis.dilation - axis.pad / axis.stride,
          axis.dilation,
          CeilDiv(axis.input + shift, axis.stride),
          axis.stride,
          shift};
}

double AsReal(Index value) { return static_cast<double>(value); }

/// Those that cut a line into a few equal strips, and the powers of two.
std::vector<Index> StripWidths(Index line, Index positions) {
  std::vector<Index> widths;
  for (Index strips = 1; strips <= 8; ++strips) widths.push_back(CeilDiv(line, strips));
  for (Index width = 8; width <= positions && width < line; width *= 2) widths.push_back(width);
  std::erase_if(widths, [&](Index width) { return width > positions; });
  std::ranges::sort(widths);
  widths.erase(std::unique(widths.begin(), widths.end()), widths.end());
  return widths;
}

/// For each size of block, the width of strips that fits and is fastest.
void AddHaloChoices(const DeviceInfo& device, const ConvCall& call, const HaloTeam& team,
                    Index positions, std::multimap<double, HaloChoice>& by_cycles) {
  for (Index limit = 16; limit > 0; limit /= 2) {
    const HaloPlan draft(device, call, {team, limit, positions, 1});
    if (team.n >= 2 * RoundUp(draft.columns(), 32)) return;
    HaloChoice choice = draft.choice();
    // Another limit gives the same blocks.
    if (2 * choice.block_chunks <= limit || choice.block_chunks > limit) continue;
    std::optional<std::pair<double, HaloChoice>> best;
    for (const Index width : StripWidths(draft.axes()[2].results, positions)) {
      choice.strip_width = width;
      const HaloPlan plan(device, call, choice);
      if (!plan.fits()) continue;
      const double cycles = plan.EstimateCycles();
      if (!best || cycles < best->first) best = {cycles, choice};
    }
    if (best) by_cycles.insert(*best);
  }
}

}  // namespace

// A kernel may declare 227 KiB in all.
Index HaloTeam::ring_bytes() const { return (unit == MatrixUnit::kEmulated ? 48 : 218) << 10; }

HaloPlan::HaloPlan(const DeviceInfo& device, const ConvCall& call, const HaloChoice& choice)
    : compute_units_(device.compute_units),
      direction_(call.direction),
      batch_(call.problem.batch),
      choice_(choice),
      chunked_(call, {.group_width = choice.team.n, .copy_bytes = 4}) {
  std::ranges::transform(chunked_.axes(), axes_.begin(),
                         [&](const ConvAxis& axis) { return Walk(axis, is_backward()); });
  Flatten();
  const Index chunks = CeilDiv(source_access().run, 8);
  channel_blocks_ = CeilDiv(chunks, choice.block_chunks);
  block_chunks_ = CeilDiv(chunks, channel_blocks_);
  if (choice.team.is_direct) {
    // The unit has a swizzle for each of these widths.
    block_chunks_ = block_chunks_ > 4 ? 8 : RoundUp(block_chunks_, 2);
    channel_blocks_ = CeilDiv(chunks, block_chunks_);
    LayOutForUnit();
  } else {
    LayOutForLanes();
  }
  choice_.block_chunks = block_chunks_;
}

// Where no window reaches across lines, all of them can be one plane, which copiers walk faster.
void HaloPlan::Flatten() {
  const auto is_plain = [](const WalkedAxis& axis) {
    return axis.taps * axis.stride * axis.box == 1 && axis.pad == 0;
  };
  auto& [z, y, x] = axes_;
  if (!is_plain(z) || !is_plain(y)) return;
  y.results *= std::exchange(batch_, 1) * std::exchange(z.results, 1);
  if (is_plain(x)) {
    const Index pixels = y.results * x.results;
    if (pixels % 16 == 0) x.results = 16;
    y.results = pixels / x.results;
    x.source = x.results;
  }
  y.source = y.results;
  z.source = 1;
}

ChunkedProblem::Access HaloPlan::source_access() const {
  return is_backward() ? chunked_.output_gradient_access() : chunked_.input_access();
}

// The last plane needs no margin.
Index HaloPlan::strip_positions() const {
  return ((planes() - 1) * layout_.plane_positions + axes_[1].results) * layout_.line_positions;
}

void HaloPlan::LayOutForLanes() {
  const auto& [z, y, x] = axes_;
  const Index strip = choice_.strip_width;
  layout_ = {.line_positions = strip,
             .plane_positions = y.results,
             .plane_lines = y.Span(y.results),
             .width = x.Span(strip)};

  // Lanes read one chunk of eight neighbouring positions at once. Those fall in different banks if
  // pixels are an odd number of chunks apart, and the next line goes on where the last one ends.
  layout_.pixel_bytes = (block_chunks_ | 1) * 16;
  layout_.line_bytes = layout_.width * layout_.pixel_bytes;
  for (Index bytes = layout_.line_bytes; bytes < layout_.line_bytes + 128; bytes += 16) {
    if ((bytes * y.stride - strip * x.stride * layout_.pixel_bytes) % 128 != 0) continue;
    layout_.line_bytes = bytes;
    break;
  }

  // A tile that runs on into the next plane has that one's margin too.
  const Index latest_start = strip - std::gcd(strip, choice_.positions);
  const Index lines = CeilDiv(std::min(latest_start + choice_.positions, strip_positions()), strip);
  const Index latest_line = y.results - (latest_start == 0 ? std::gcd(y.results, lines) : 1);
  const Index crossings = std::min((latest_line + lines - 1) / y.results, planes() - 1);
  layout_.lines = y.Span(lines) + crossings * std::max<Index>(y.Span(1) - y.stride, 0);
}

// In a strip of eight, each line is a run. In any other the runs go straight on through the margin.
void HaloPlan::LayOutForUnit() {
  // The padding before a line or a plane also serves after the one before.
  const auto shared_span = [](const WalkedAxis& axis) {
    const Index span = axis.Span(axis.results);
    return std::min(span, std::max({axis.source + axis.pad, span - axis.pad, axis.results}));
  };
  const auto& [z, y, x] = axes_;
  const bool is_eight = choice_.strip_width == 8;
  const Index width = strips() == 1 && !is_eight ? shared_span(x) : x.Span(choice_.strip_width);
  const Index line = is_eight ? 8 : width;
  const Index reach =
      line - std::gcd(line, choice_.positions) + choice_.positions + (is_eight ? 0 : x.Span(1) - 1);
  const Index lines = y.Span(CeilDiv(reach, line));
  const Index pixel_bytes = block_chunks_ * 16;
  layout_ = {.line_positions = line,
             .plane_positions = shared_span(y),
             .plane_lines = shared_span(y),
             .width = width,
             .lines = lines,
             .pixel_bytes = pixel_bytes,
             .line_bytes = width * pixel_bytes,
             .run_bytes = (is_eight ? width : 8) * pixel_bytes};
}

Index HaloPlan::slot_bytes() const {
  const Index halo = layout_.lines * layout_.line_bytes;
  if (!is_weight_gradient()) return RoundUp(halo, 128);
  // The unit's swizzle starts anew every 1024 bytes.
  return RoundUp(choice_.positions * (CeilDiv(choice_.team.n, 64) * 128 + 4) + halo, 1024);
}

// Halos get what the weights leave, if those all fit or have enough slots to hide a copy's latency.
Index HaloPlan::slots() const {
  constexpr Index kAmpleWeightBytes = 64 << 10;
  const Index all_weights = blocks() * block_steps() * weight_bytes();
  const Index memory = choice_.team.ring_bytes();
  Index reserved = all_weights + 2 * slot_bytes() <= memory ? all_weights : kAmpleWeightBytes;
  if (is_weight_gradient()) reserved = 0;
  return std::clamp<Index>((memory - reserved) / slot_bytes(), 2, kMostHaloSlots);
}

Index HaloPlan::weight_slots() const {
  const Index room = (choice_.team.ring_bytes() - slots() * slot_bytes()) / weight_bytes();
  return std::min({room, blocks() * block_steps(), kMostSlots - slots()});
}

bool HaloPlan::fits() const {
  const Index memory = choice_.team.ring_bytes();
  const auto is_near = [&](const WalkedAxis& axis) {
    return std::max(axis.stride, axis.dilation) < memory;
  };
  if (!std::ranges::all_of(axes_, is_near) || !chunked_.fits_indices()) return false;
  if (layout_.width > memory || slots() * slot_bytes() > memory) return false;
  if (choice_.team.is_direct && axes_[1].stride * axes_[2].stride > 1) return false;
  const Index source_lines = planes() * layout_.plane_lines;
  const Index packed =
      chunked_.groups() * column_tiles() * blocks() * block_steps() * weight_bytes();
  if (std::max({source_lines, strip_positions(), packed}) >= INT_MAX / 2) return false;
  if (is_weight_gradient()) return true;
  return window_chunks() <= kMostWindowChunks && (weight_slots() >= 3 || keeps_weights_in_ring());
}

Index HaloPlan::parts() const {
  return column_tiles() * (is_weight_gradient() ? row_tiles() * blocks() : 1);
}

// As few as finish in the same number of rounds.
Index HaloPlan::workers() const {
  const Index most = std::max<Index>(compute_units_ / (parts() * chunked_.groups()), 1);
  return CeilDiv(tiles(), CeilDiv(tiles(), most));
}

HaloGeometry HaloPlan::Geometry() const {
  const auto axis_of = [](const WalkedAxis& axis) {
    return HaloAxis{AsInt(axis.source),   AsInt(axis.stride), AsInt(axis.pad),
                    AsInt(axis.dilation), axis.taps,          axis.results};
  };
  return {axis_of(axes_[0]),
          axis_of(axes_[1]),
          axis_of(axes_[2]),
          AsInt(planes()),
          strips(),
          AsInt(choice_.strip_width),
          layout_.line_positions,
          layout_.plane_positions,
          AsInt(strip_positions()),
          AsInt(choice_.positions),
          AsInt(tiles()),
          AsInt(layout_.plane_lines),
          AsInt(layout_.width),
          AsInt(layout_.lines),
          AsInt(layout_.pixel_bytes),
          AsInt(layout_.line_bytes),
          AsInt(layout_.run_bytes),
          channel_blocks_,
          block_chunks_,
          block_chunks_ * 16 / source_access().copy_bytes,
          AsInt(source_access().run),
          AsInt(chunked_.groups())};
}

// The constants of this and the next two are fitted to `conv_benchmark -sweep` on an H200.
double HaloPlan::CopyCycles() const {
  const WalkedAxis& y = axes_[1];
  const double result_lines = AsReal(choice_.positions) / AsReal(layout_.line_positions);
  const double planes = 1 + (result_lines - 1) / AsReal(layout_.plane_positions);
  const double lines = choice_.team.is_direct ? AsReal(layout_.lines)
                                              : result_lines * AsReal(y.stride) +
                                                    planes * AsReal(y.Span(1) - y.stride);
  const Index passes =
      CeilDiv(layout_.width * block_chunks_ * 16 / source_access().copy_bytes, 128);
  const double halo = 420 + AsReal(passes) * (100 * planes + 31 * lines);
  if (!is_weight_gradient()) return halo;
  const double pieces = 16 / AsReal(chunked_.output_gradient_access().copy_bytes);
  return halo + AsReal(choice_.positions * choice_.team.n) * std::sqrt(pieces) / 9;
}

// An instruction waits for the unit, or for local memory to deliver B and A.
double HaloPlan::MultiplyCycles() const {
  const HaloTeam& team = choice_.team;
  const Index instruction =
      std::max(team.n / 2, team.n / 4 + (team.is_direct ? 16 : 6 + 16 * axes_[2].stride));
  const Index slices =
      is_weight_gradient() ? choice_.positions / 16 : 2 * CeilDiv(window_chunks(), 4);
  // With so few steps to a halo, weights queue behind it.
  const bool stalls = !is_weight_gradient() && !keeps_weights_in_ring() && block_steps() <= 2;
  return (stalls ? 1000 : 430) +
         AsReal(slices) * Overlapped(AsReal(team.warpgroups * team.blocks * instruction), 110);
}

double HaloPlan::EstimateCycles() const {
  const double area = AsReal(choice_.team.m() * choice_.team.n);
  const double rounds = AsReal(CeilDiv(tiles(), workers()));
  double worker = 11000 + CopyCycles();
  double other_launches = chunked_.PaddingCycles();
  if (is_weight_gradient()) {
    worker += rounds * Overlapped(MultiplyCycles(), CopyCycles()) + area / 5;
    const Index sums = chunked_.groups() * columns() * chunked_.taps() * chunked_.channels();
    if (workers() > 1) other_launches += 4500 + AsReal(workers() * sums) / 1200;
  } else {
    const double stores = 8 / AsReal(std::gcd(channels(), 8));
    const double ending = 80 + area * (stores / 23 - 0.007 + (has_phases() ? 0.04 : 0));
    const double blocks = AsReal(this->blocks());
    worker += rounds * Overlapped(blocks * MultiplyCycles() + ending, blocks * CopyCycles());
    other_launches += 4000;
  }
  const Index waves = CeilDiv(parts() * workers() * chunked_.groups(), compute_units_);
  const Index elements =
      chunked_.input_pixels() * chunked_.channels() + chunked_.output_pixels() * chunked_.filters();
  const double memory = AsReal(elements * chunked_.groups()) / (10.5 * AsReal(compute_units_));
  return other_launches + Overlapped(AsReal(waves) * worker, memory);
}

std::string HaloPlan::ToString() const {
  return fmt::format(
      "{}x{}{} in strips of {}{}", choice_.team.m(), choice_.team.n,
      choice_.team.is_direct ? " direct" : "", choice_.strip_width,
      is_weight_gradient() && workers() > 1 ? fmt::format(" split {}", workers()) : "");
}

std::vector<HaloChoice> RankHaloChoices(const DeviceInfo& device, const ConvCall& call) {
  constexpr double kWorthTrying = 1.3;
  const bool is_weight_gradient = call.direction == ConvDirection::kWeightGradient;
  std::multimap<double, HaloChoice> by_cycles;
  for (const HaloTeam& team :
       is_weight_gradient ? std::span<const HaloTeam>(kWeightTeams) : kImageTeams) {
    if (!HasUnit(device, team.unit)) continue;
    for (const Index positions :
         is_weight_gradient ? std::vector<Index>{64, 128, 256} : std::vector{team.m()}) {
      AddHaloChoices(device, call, team, positions, by_cycles);
    }
  }
  std::vector<HaloChoice> choices;
  for (const auto& [cycles, choice] : by_cycles) {
    if (cycles <= kWorthTrying * by_cycles.begin()->first) choices.push_back(choice);
  }
  return choices;
}

}  // namespace caffe::ops::tensor_core
