#include "caffe/ops/conv/tensor_core/tma/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>

namespace caffe::ops::tensor_core {
namespace {

constexpr Index kTmaBoxRows = 64;
constexpr Index kTmaRowBytes = 128;
/// Of a tensor map: its pitches are whole chunks, and its strides and boxes are limited.
constexpr Index kMapChunkBytes = 16;
constexpr Index kLargestMapStride = 8;
constexpr Index kLongestMapBox = 256;

// Unit, warpgroups and columns.
// clang-format off
constexpr TmaTeam kTmaTeams[] = {
    {MatrixUnit::kWgmma,    3, 192},
    {MatrixUnit::kWgmma,    4, 128},
    {MatrixUnit::kWgmma,    3, 128},
    {MatrixUnit::kWgmma,    2, 128},
    {MatrixUnit::kWgmma,    4,  64},
    {MatrixUnit::kWgmma,    2,  64},
    {MatrixUnit::kEmulated, 2, 128},
};
// clang-format on

bool IsPointwise(const TmaWindow& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.origin == 0 && axis.source == axis.results;
}

TensorMap MapOf(const std::array<Index, 4>& size, Index first_pitch, Index element_bytes,
                const std::array<Index, 3>& box) {
  const Index chunks = first_pitch * element_bytes / kMapChunkBytes;
  return {{AsInt(size[0]), AsInt(size[1]), AsInt(size[2]), AsInt(size[3])},
          {AsInt(chunks), AsInt(chunks * size[1]), AsInt(chunks * size[1] * size[2])},
          {AsInt(kTmaRowBytes / element_bytes), AsInt(box[0]), AsInt(box[1]), AsInt(box[2])}};
}

/// A panel that a tile fills only in part would be stored over the next tile's columns.
bool TmaTeamSuits(const TmaTeam& team, const TmaProblem& problem) {
  if (problem.element_bytes == 1 && team.unit == MatrixUnit::kWgmma && team.warpgroups < 3)
    return false;
  return team.n * problem.element_bytes % kTmaRowBytes == 0 || problem.result_channels <= team.n;
}

}  // namespace

bool TmaProblem::fits_maps() const {
  // So that no coordinate overflows.
  constexpr Index kLongestReach = Index{1} << 28;
  const auto fits = [](const TmaWindow& axis) {
    return axis.stride <= kLargestMapStride &&
           std::abs(axis.origin) + (axis.taps + 4) * std::abs(axis.tap_step) < kLongestReach;
  };
  return source_channels * element_bytes % kMapChunkBytes == 0 &&
         result_channels * element_bytes % kMapChunkBytes == 0 && fits(y) && fits(x);
}

Specialization TmaTeam::Specialize(DataType type, Index used_slices) const {
  // A kernel may declare 227 KiB in all.
  constexpr Index kMemory = 224 << 10;
  const bool has_integers = type == DataType::kUint8;
  const Index staged_panels = warpgroups <= 2 && !has_integers ? 2 : 1;
  const Index slots = (kMemory - m() * staged_panels * kTmaRowBytes) / ((m() + n) * kTmaRowBytes);
  return SpecializeForUnit(unit, has_integers ? DataType::kFloat : type)
      .Define("INTEGERS", has_integers ? 1 : 0)
      .Define("WIDTH", has_integers ? 16 : 2)
      .Define("WARPGROUPS", warpgroups)
      .Define("TILE_N", n)
      .Define("SLOTS", unit == MatrixUnit::kEmulated ? 2 : slots)
      .Define("STAGED_PANELS", staged_panels)
      .Define("USED_SLICES", used_slices);
}

std::string TmaChoice::ToString() const {
  return fmt::format("{}x{}{}", team.m(), team.n,
                     splits > 1 ? fmt::format(" split {}", splits) : "");
}

TmaPlan::TmaPlan(const DeviceInfo& device, const TmaProblem& problem, const TmaChoice& choice)
    : compute_units_(device.compute_units), problem_(problem), choice_(choice) {
  if (IsPointwise(problem.y) && IsPointwise(problem.x)) {
    const Index pixels = problem.batch * problem.y.results * problem.x.results;
    problem_.batch = 1;
    problem_.y = {};
    problem_.x = {pixels, pixels};
  }
  ChooseBox();
}

// The one that wastes least, and of those the widest.
void TmaPlan::ChooseBox() {
  std::multimap<Index, std::array<Index, 3>> by_boxes;
  for (Index width = kTmaBoxRows; width > 0; width /= 2) {
    for (Index height = kTmaBoxRows / width; height > 0; height /= 2) {
      if (std::max(width * problem_.x.stride, height * problem_.y.stride) > kLongestMapBox)
        continue;
      box_ = {width, height, kTmaBoxRows / width / height};
      by_boxes.emplace(boxes(), box_);
    }
  }
  box_ = by_boxes.begin()->second;
}

Index TmaPlan::boxes() const {
  return CeilDiv(problem_.x.results, box_[0]) * CeilDiv(problem_.y.results, box_[1]) *
         CeilDiv(problem_.batch, box_[2]);
}

Index TmaPlan::row_tiles() const {
  return is_weight_gradient() ? CeilDiv(problem_.result_channels, choice_.team.m())
                              : CeilDiv(boxes(), choice_.team.warpgroups);
}

Index TmaPlan::column_tiles() const {
  return CeilDiv(is_weight_gradient() ? problem_.taps() * channel_blocks() * panel_columns()
                                      : problem_.result_channels,
                 choice_.team.n);
}

Index TmaPlan::steps() const {
  return is_weight_gradient() ? boxes() : problem_.taps() * channel_blocks();
}

Index TmaPlan::used_slices() const {
  if (problem_.element_bytes > 1) return 4;
  return problem_.source_channels > 64 ? 4 : CeilDiv(problem_.source_channels, 32);
}

// With a multiple of the tiles of columns, each keeps to one of those.
Index TmaPlan::workers() const {
  const Index all = tiles() * choice_.splits;
  if (all <= compute_units_) return all;
  const Index even = compute_units_ / column_tiles() * column_tiles();
  if (even == 0 || is_weight_gradient()) return compute_units_;
  const bool costs_nothing = CeilDiv(all, even) == CeilDiv(all, compute_units_);
  return costs_nothing || problem_.wants_moments ? even : compute_units_;
}

Index TmaPlan::moment_parts() const {
  return problem_.wants_moments && workers() % column_tiles() == 0 ? workers() / column_tiles() : 0;
}

TmaGeometry TmaPlan::Geometry(bool starts_at_end) const {
  const auto axis = [](const TmaWindow& window, Index box) {
    return TmaAxis{AsInt(window.results),
                   std::countr_zero(static_cast<unsigned>(box)),
                   CeilDiv(window.results, box),
                   AsInt(window.origin),
                   AsInt(window.stride),
                   AsInt(window.tap_step),
                   window.taps};
  };
  const bool rows_are_inner =
      moment_parts() == 0 && row_tiles() * choice_.team.m() < column_tiles() * choice_.team.n;
  return {axis(problem_.x, box_[0]),
          axis(problem_.y, box_[1]),
          axis({problem_.batch, problem_.batch}, box_[2]),
          channel_blocks(),
          rows_are_inner ? row_tiles() : column_tiles(),
          rows_are_inner ? 1 : 0,
          AsInt(tiles() * choice_.splits),
          starts_at_end ? 1 : 0};
}

TensorMap TmaPlan::SourceMap() const {
  const TmaProblem& p = problem_;
  TensorMap map = MapOf({p.source_channels, p.x.source, p.y.source, p.batch}, p.source_channels,
                        p.element_bytes, box_);
  map.box[0] = AsInt(32 * used_slices() / p.element_bytes);
  map.stride = {1, AsInt(p.x.stride), AsInt(p.y.stride), 1};
  return map;
}

TensorMap TmaPlan::ResultMap(Index rows, Index gap) const {
  const TmaProblem& p = problem_;
  const Index width = std::min(box_[0], rows);
  const Index height = std::min(box_[1], rows / width);
  return MapOf({p.result_channels, p.x.results, p.y.results, p.batch}, p.result_channels + gap,
               p.element_bytes, {width, height, rows / width / height});
}

TmaImageMaps TmaPlan::ImageMaps(Index filter_pitch, Index result_gap) const {
  const TmaProblem& p = problem_;
  const bool is_backward = p.direction == ConvDirection::kDataGradient;
  const Index channels = is_backward ? p.result_channels : p.source_channels;
  // Packed integers come in whole runs of 64 filters, whose order is not theirs.
  const Index filters = is_backward           ? p.source_channels
                        : p.element_bytes > 1 ? p.result_channels
                                              : RoundUp(p.result_channels, 64);
  TensorMap weights = MapOf({channels, p.taps(), filters, 1}, channels, p.element_bytes,
                            {1, is_backward ? kTmaBoxRows : choice_.team.n, 1});
  weights.box[0] = SourceMap().box[0];
  weights.pitch[1] = AsInt(filter_pitch * p.element_bytes / kMapChunkBytes);
  weights.pitch[2] = AsInt(filters * weights.pitch[1]);
  return {SourceMap(), weights, ResultMap(16, result_gap), ResultMap(kTmaBoxRows)};
}

TensorMap TmaPlan::WeightGradientMap() const {
  const TmaProblem& p = problem_;
  return MapOf({p.source_channels, p.taps(), p.result_channels, choice_.splits}, p.source_channels,
               sizeof(float), {1, 16, 1});
}

// The constants are fitted to `conv_benchmark -sweep` on an H200.
double TmaPlan::EstimateCycles() const {
  const auto real = [](Index value) { return static_cast<double>(value); };
  const TmaTeam& team = choice_.team;
  const TmaProblem& p = problem_;
  const double area = real(team.m() * team.n);
  const double rows = real(team.m() + team.n);
  // Rows that end outside their tensor are copied more slowly.
  const Index row_channels = 32 * used_slices() / p.element_bytes;
  const double ragged = p.source_channels % row_channels == 0 ? 0 : 1 / real(channel_blocks());
  // Narrow instructions wait for local memory.
  const double products = real(team.m() * std::max<Index>(team.n, 112) * used_slices()) / 131;
  const double step = std::max(products, rows * (1.96 + 1.5 * ragged));
  const double ending = 210 + area / (is_weight_gradient() ? 10.8 : 13.3);
  const double rounds = real(CeilDiv(tiles() * choice_.splits, workers()));
  const double work = rounds * (real(steps_per_split()) * step + ending);

  const Index weights = p.result_channels * p.taps() * p.source_channels;
  const double summing = choice_.splits > 1 ? 11000 + real(choice_.splits * weights) / 630 : 0;
  return 2400 + 7.5 * rows + Overlapped(work, MemoryCycles()) + summing;
}

double TmaPlan::MemoryCycles() const {
  const TmaProblem& p = problem_;
  const Index pixels = p.batch * p.y.results * p.x.results;
  const Index read_pixels = std::min(p.batch * p.y.source * p.x.source, pixels * p.taps());
  const Index weights = p.result_channels * p.taps() * p.source_channels;
  const Index elements = read_pixels * p.source_channels + pixels * p.result_channels +
                         weights * (is_weight_gradient() ? 2 : 1);
  return static_cast<double>(elements * p.element_bytes) / static_cast<double>(17 * compute_units_);
}

// Other kernels are taken to end at the end.
bool StartsAtEnd(const Tensor& source, const Tensor& result) {
  thread_local std::vector<std::uint64_t> cached_at_start;
  const bool starts_at_end = std::ranges::count(cached_at_start, source.memory()->id()) == 0;
  cached_at_start.clear();
  if (starts_at_end) cached_at_start = {source.memory()->id(), result.memory()->id()};
  return starts_at_end;
}

std::vector<TmaChoice> RankTmaChoices(const DeviceInfo& device, const TmaProblem& problem) {
  std::multimap<double, TmaChoice> by_cycles;
  for (const TmaTeam& team : kTmaTeams) {
    if (!HasUnit(device, team.unit) || !TmaTeamSuits(team, problem)) continue;
    const TmaPlan whole(device, problem, {team});
    by_cycles.emplace(whole.EstimateCycles(), TmaChoice{team});
    if (problem.direction != ConvDirection::kWeightGradient) continue;
    // The splits that just fill the device, once or a few times over.
    Index fewer = 1;
    for (const Index rounds : {1, 2, 3}) {
      const Index most = std::min(rounds * device.compute_units / whole.tiles(), whole.steps() / 2);
      if (most <= fewer) continue;
      fewer = most;
      const TmaChoice choice{team, CeilDiv(whole.steps(), CeilDiv(whole.steps(), most))};
      by_cycles.emplace(TmaPlan(device, problem, choice).EstimateCycles(), choice);
    }
  }
  std::vector<TmaChoice> choices;
  for (const auto& [cycles, choice] : by_cycles) choices.push_back(choice);
  return choices;
}

}  // namespace caffe::ops::tensor_core
