#include "caffe/ops/conv/tensor_core/tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace caffe::ops::tensor_core {
namespace {

using enum MatrixUnit;

/// With the sums that a multiprocessor advances by one step in a clock cycle, for each kind of
/// operand; 0 where the tile never wins. mma.sync's 16-bit rates are its TF32 rates, unmeasured.
struct RatedMatrixTile {
  Tile tile;
  double sixteen_bit;
  double tf32;
  double compensated;
};

// clang-format off
constexpr RatedMatrixTile kMatrixTiles[] = {
    {{kWgmma,    128, 256, 8, 1, 4, 1},  0,   54,    0},
    {{kWgmma,    256, 128, 8, 1, 4, 1}, 36,    0,    0},
    {{kWgmma,    128, 128, 8, 1, 6, 1}, 36,    0,    0},
    {{kWgmma,    128, 128, 8, 1, 3},    36,   46,    0},
    {{kWgmma,    256,  64, 8, 1, 2},    36,    0,    0},
    {{kWgmma,    128,  64, 4, 1, 3},    36,   25,    0},
    {{kWgmma,    128,  64, 8, 1, 2},    36,    0,    0},
    {{kWgmma,     64, 192, 4, 1, 3},    36,    0,    0},
    {{kWgmma,     64, 128, 4, 1, 3},    36,   23,    0},
    {{kWgmma,     64,  64, 4, 1, 2},    36,    0,    0},
    {{kWgmma,     64,  64, 4, 1, 6},    36,    0,    0},
    {{kMmaSync,  256, 128, 4, 2, 3},    19.5, 19.5,  0},
    {{kMmaSync,  128, 128, 2, 2, 3},    15.3, 15.3,  0},
    {{kMmaSync,  128, 128, 4, 2, 3},     0,    0,    6.7},
    {{kMmaSync,  128,  64, 2, 2, 3},    12.5, 12.5,  5},
    {{kMmaSync,  128,  64, 2, 2, 2},    13.4, 13.4,  0},
    {{kMmaSync,   64, 128, 2, 2, 3},    11.4, 11.4,  0},
    {{kMmaSync,   64,  64, 2, 2, 2},    12.9, 12.9,  5.3},
    {{kMmaSync,   64,  64, 2, 2, 4},     9.2,  9.2,  4.8},
    {{kEmulated,  64,  64, 2, 2, 2},     1,    1,    1},
};
// clang-format on

double RateFor(const RatedMatrixTile& rated, const Product& product) {
  if (product.type != DataType::kFloat) return rated.sixteen_bit;
  return product.compensated ? rated.compensated : rated.tf32;
}

/// Of one multiprocessor. OpenCL reports 48 KiB, but a kernel may declare all of it.
Index LocalBytesOfArch(int ptx_arch) {
  if (ptx_arch == 90 || ptx_arch == 100) return 227 << 10;
  return ptx_arch == 80 ? 163 << 10 : 99 << 10;
}

bool TileSuits(const Tile& tile, const DeviceInfo& device, const Product& product) {
  if (!HasUnit(device, tile.unit) || tile.local_bytes() > LocalBytesOfArch(device.ptx_arch)) {
    return false;
  }
  return !(tile.unit == kWgmma && product.type == DataType::kFloat && product.is_weight_gradient);
}

/// How many work-groups share a multiprocessor.
Index Residents(const Tile& tile, const DeviceInfo& device) {
  const Index registers = tile.m * tile.n + tile.threads() * (tile.unit == kWgmma ? 40 : 96);
  return std::max<Index>(1, std::min(65536 / registers, LocalBytesOfArch(device.ptx_arch) /
                                                            (tile.local_bytes() + 512)));
}

/// A multiprocessor is either busy or waits for the latencies of too few work-groups. The constants
/// are fitted to `conv_benchmark -sweep` on an H100, where the choice is within 3% of the best.
double EstimateCycles(const Tiling& tiling, double rate, const DeviceInfo& device,
                      const Product& product) {
  const Tile& tile = tiling.tile;
  const auto real = [](Index value) { return static_cast<double>(value); };
  const double area = real(tile.m * tile.n);
  const double step = std::max(area / rate, real(tile.m + tile.n) * 2.3);
  const double lone_step = std::max(step + (tile.steps_in_flight == 0 ? 100 : 0),
                                    1400 / real(tile.stages - 1 - tile.steps_in_flight));
  const bool stores_reals = tiling.splits > 1 || product.is_weight_gradient;
  const double store = area * real(stores_reals ? 4 : SizeOf(product.type)) / 17;
  const double steps = real(CeilDiv(product.steps(), tiling.splits));

  const Index groups = CeilDiv(product.rows, tile.m) * CeilDiv(product.columns, tile.n) *
                       product.copies * tiling.splits;
  const Index per_unit = CeilDiv(groups, device.compute_units);
  const double busy = real(per_unit) * (steps * step + store);
  const double waiting =
      real(CeilDiv(per_unit, Residents(tile, device))) * (2900 + steps * lone_step + store);
  double cycles = std::cbrt(std::pow(busy, 3) + std::pow(waiting, 3));
  if (tiling.partials() > 1) {
    cycles +=
        15000 + real(tiling.partials() * product.rows * product.columns * product.copies) / 400;
  }
  if (tiling.joins) {
    cycles += 2500 + real(tiling.splits * std::min(product.rows, tile.m) * tile.n) / 10;
  }
  if (tiling.rounds_weights(product)) {
    cycles += 9000 + real(product.columns * product.depth * product.copies) / 150;
  }
  return cycles;
}

/// No split, and those that just fill the device a few times over. Parts that join are read by one
/// work-group, so fewer may be better.
std::vector<Index> SplitChoices(const Tile& tile, bool joins, const DeviceInfo& device,
                                const Product& product) {
  constexpr Index kMostJoined = 16;
  const Index tiles =
      CeilDiv(product.rows, tile.m) * CeilDiv(product.columns, tile.n) * product.copies;
  const Index residents = Residents(tile, device);
  std::vector<Index> choices;
  if (!joins) choices.push_back(1);
  for (const Index per_unit : {Index{1}, residents, 2 * residents}) {
    const Index wanted = std::min(device.compute_units * per_unit / tiles, product.steps() / 2);
    for (const Index most :
         joins ? std::vector<Index>{2, 4, 8, kMostJoined} : std::vector{wanted}) {
      if (wanted < 2) continue;
      const Index splits =
          CeilDiv(product.steps(), CeilDiv(product.steps(), std::min(wanted, most)));
      if (std::ranges::count(choices, splits) == 0) choices.push_back(splits);
    }
  }
  return choices;
}

}  // namespace

Index Tile::local_bytes() const { return std::max(stages * (m + n) * 128, m * (n + 8) * 4); }

Tile SmallestTile(MatrixUnit unit) {
  return unit == kWgmma ? Tile{unit, 64, 64, 4, 1, 2} : Tile{unit, 64, 64, 2, 2, 2};
}

std::string Tiling::ToString() const {
  return fmt::format("{} {}x{}x{}{}{}", NameOf(tile.unit), tile.m, tile.n, tile.stages,
                     splits > 1 ? fmt::format(" split {}", splits) : "", joins ? " joined" : "");
}

Specialization Tiling::Specialize(const Product& product) const {
  return SpecializeForUnit(tile.unit, product.type)
      .Define("PREPARED", rounds_weights(product) ? 1 : 0)
      .Define("JOINS", joins ? 1 : 0)
      .Define("TILE_M", tile.m)
      .Define("TILE_N", tile.n)
      .Define("WARPS_M", tile.warps_m)
      .Define("WARPS_N", tile.warps_n)
      .Define("STAGES", tile.stages)
      .Define("IN_FLIGHT", tile.steps_in_flight)
      .Define("REUSE", product.rereads && tile.unit != kEmulated ? 1 : 0)
      .Define("COMPENSATE", product.compensated ? 1 : 0);
}

std::vector<Tiling> RankTilings(const DeviceInfo& device, const Product& product) {
  std::vector<Tiling> tilings;
  for (const RatedMatrixTile& rated : kMatrixTiles) {
    const Tile& tile = rated.tile;
    const double rate = RateFor(rated, product);
    if (rate == 0 || !TileSuits(tile, device, product)) continue;
    for (const bool joins : {false, true}) {
      if (joins && (!product.may_join() || tile.unit == kEmulated)) continue;
      for (const Index splits : SplitChoices(tile, joins, device, product)) {
        Tiling& tiling = tilings.emplace_back(Tiling{tile, splits, joins});
        tiling.cycles = EstimateCycles(tiling, rate, device, product);
      }
    }
  }
  std::ranges::stable_sort(tilings, {}, &Tiling::cycles);
  return tilings;
}

}  // namespace caffe::ops::tensor_core
