#include "caffe/ops/conv/tensor_core/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace caffe::ops::tensor_core {
namespace {

using enum MatrixUnit;

constexpr Tile kMatrixTiles[] = {
    {kWgmma, 128, 256, 8, 1, 4, 1}, {kWgmma, 256, 128, 8, 1, 4, 1}, {kWgmma, 128, 192, 8, 1, 5, 1},
    {kWgmma, 128, 128, 8, 1, 3, 0}, {kWgmma, 128, 128, 8, 1, 2, 0}, {kWgmma, 128, 128, 8, 1, 6, 1},
    {kWgmma, 256, 64, 8, 1, 2, 0},  {kWgmma, 128, 64, 4, 1, 3, 0},  {kWgmma, 128, 64, 8, 1, 2, 0},
    {kWgmma, 64, 192, 4, 1, 3, 0},  {kWgmma, 64, 128, 4, 1, 3, 0},  {kWgmma, 64, 64, 4, 1, 2, 0},
    {kWgmma, 64, 64, 4, 1, 6, 0},

    {kMmaSync, 256, 128, 4, 2, 3},  {kMmaSync, 128, 128, 2, 2, 3},  {kMmaSync, 128, 128, 4, 2, 3},
    {kMmaSync, 128, 64, 2, 2, 3},   {kMmaSync, 128, 64, 2, 2, 2},   {kMmaSync, 64, 128, 2, 2, 3},
    {kMmaSync, 64, 64, 2, 2, 2},    {kMmaSync, 64, 64, 2, 2, 4},    {kMmaSync, 256, 64, 4, 1, 2},

    {kEmulated, 64, 64, 2, 2, 2},
};

/// Of one multiprocessor. OpenCL reports 48 KiB, but a kernel may declare all of it.
Index LocalBytesOfArch(int ptx_arch) {
  if (ptx_arch == 90 || ptx_arch == 100) return 227 << 10;
  return ptx_arch == 80 ? 163 << 10 : 99 << 10;
}

bool TileSuits(const Tile& tile, const DeviceInfo& device, const Product& product) {
  if (device.ptx_arch < 80) return tile.unit == kEmulated;
  if (tile.unit == kEmulated || tile.local_bytes() > LocalBytesOfArch(device.ptx_arch))
    return false;
  if (tile.unit == kMmaSync) return true;
  const bool rounds_floats = !product.compensated && !product.is_weight_gradient;
  return device.ptx_arch == 90 && (SizeOf(product.type) == 2 || rounds_floats);
}

/// How many work-groups share a multiprocessor.
Index Residents(const Tile& tile, const DeviceInfo& device) {
  const Index registers = tile.m * tile.n + tile.threads() * (tile.unit == kWgmma ? 56 : 96);
  return std::max<Index>(1, std::min(65536 / registers, LocalBytesOfArch(device.ptx_arch) /
                                                            (tile.local_bytes() + 512)));
}

/// Clock cycles, from rates fitted to a sweep of convolutions on an H100.
double EstimateCycles(const Tiling& tiling, const DeviceInfo& device, const Product& product) {
  const Tile& tile = tiling.tile;
  const auto real = [](Index value) { return static_cast<double>(value); };
  const double area = real(tile.m * tile.n);
  const double sums_per_cycle = tile.unit == kWgmma ? 28 : product.compensated ? 5 : 16;
  const double step = std::max(area / sums_per_cycle, real(tile.m + tile.n) * 128 / 30);
  const double lone_step = std::max(step, 900 / real(tile.stages - 1 - tile.steps_in_flight));
  const bool stores_reals = tiling.splits > 1 || product.is_weight_gradient;
  const double store = area * real(stores_reals ? 4 : SizeOf(product.type)) / 20;
  const double steps = real(CeilDiv(product.steps(), tiling.splits));

  const Index groups = CeilDiv(product.rows, tile.m) * CeilDiv(product.columns, tile.n) *
                       product.copies * tiling.splits;
  const Index per_unit = CeilDiv(groups, device.compute_units);
  const double busy = real(per_unit) * (steps * step + store);
  const double waiting =
      real(CeilDiv(per_unit, Residents(tile, device))) * (2500 + steps * lone_step + store);
  const double finish =
      tiling.splits == 1
          ? 0
          : 5000 + real(tiling.splits * product.rows * product.columns * product.copies) / 500;
  const double rounding = tiling.rounds_weights(product)
                              ? 4000 + real(product.columns * product.depth * product.copies) / 200
                              : 0;
  return rounding + std::max(busy, waiting) + finish;
}

/// No split, and those that just fill the device a few times over.
std::vector<Index> SplitChoices(const Tile& tile, const DeviceInfo& device,
                                const Product& product) {
  const Index tiles =
      CeilDiv(product.rows, tile.m) * CeilDiv(product.columns, tile.n) * product.copies;
  const Index residents = Residents(tile, device);
  std::vector<Index> choices = {1};
  for (const Index per_unit : {Index{1}, residents, 2 * residents}) {
    const Index wanted = std::min(device.compute_units * per_unit / tiles, product.steps() / 2);
    if (wanted < 2) continue;
    const Index splits = CeilDiv(product.steps(), CeilDiv(product.steps(), wanted));
    if (splits > choices.back()) choices.push_back(splits);
  }
  return choices;
}

}  // namespace

Index Tile::local_bytes() const { return std::max(stages * (m + n) * 128, m * (n + 8) * 4); }

Tiling Tiling::FromVariant(std::span<const Index> variant) {
  return {{static_cast<MatrixUnit>(variant[0]), variant[1], variant[2], variant[3], variant[4],
           variant[5], variant[6]},
          variant[7],
          variant[8] != 0};
}

ConvVariant Tiling::ToVariant() const {
  return {
      static_cast<Index>(tile.unit), tile.m, tile.n,       tile.warps_m, tile.warps_n, tile.stages,
      tile.steps_in_flight,          splits, reuse ? 1 : 0};
}

std::string Tiling::ToString() const {
  constexpr std::string_view kUnits[] = {"emulated", "mma", "wgmma"};
  return fmt::format("{} {}x{}x{}{}", kUnits[static_cast<int>(tile.unit)], tile.m, tile.n,
                     tile.stages, splits > 1 ? fmt::format(" split {}", splits) : "");
}

Specialization Tiling::Specialize(const Product& product) const {
  Specialization specialization(product.type);
  specialization.Define("PREPARED", rounds_weights(product) ? 1 : 0)
      .Define("UNIT", static_cast<Index>(tile.unit))
      .Define("TILE_M", tile.m)
      .Define("TILE_N", tile.n)
      .Define("WARPS_M", tile.warps_m)
      .Define("WARPS_N", tile.warps_n)
      .Define("STAGES", tile.stages)
      .Define("IN_FLIGHT", tile.steps_in_flight)
      .Define("REUSE", reuse ? 1 : 0)
      .Define("COMPENSATE", product.compensated ? 1 : 0);
  return specialization;
}

std::vector<Tiling> RankTilings(const DeviceInfo& device, const Product& product, bool all_splits) {
  std::vector<std::pair<double, Tiling>> ranked;
  for (const Tile& tile : kMatrixTiles) {
    if (!TileSuits(tile, device, product)) continue;
    for (const Index splits : SplitChoices(tile, device, product)) {
      const Tiling tiling{tile, splits};
      ranked.emplace_back(EstimateCycles(tiling, device, product), tiling);
      if (all_splits && product.rereads)
        ranked.emplace_back(ranked.back().first, Tiling{tile, splits, true});
    }
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Tiling>::first);
  std::vector<Tiling> tilings;
  tilings.reserve(ranked.size());
  for (const auto& [cycles, tiling] : ranked) {
    if (!all_splits || cycles < 2.5 * ranked.front().first) tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace caffe::ops::tensor_core
