#include "caffe/ops/recurrent/sequence_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace caffe::ops {
namespace {

constexpr Index kFragmentBytes = SequenceTiling::kFragmentBytes;

/// Makes the tilings of one sweep on one device.
class SequenceTiler {
 public:
  SequenceTiler(const Context& ctx, const Recurrence& recurrence, Sweep sweep)
      : device_(ctx.device_info()),
        recurrence_(recurrence),
        block_fragments_(FragmentsOfBlock(recurrence.cell, sweep)),
        slices_(CeilDiv(MailDepth(recurrence, sweep) * SizeOf(recurrence.weights.type()),
                        kFragmentBytes / SequenceTiling::kTileStreams)),
        is_compensated_(recurrence.weights.type() == DataType::kFloat &&
                        ctx.precision() != Precision::kTf32) {}

  std::vector<SequenceTiling> ForMatrixUnit() const {
    constexpr Index kWarps = 8;
    constexpr Index kMostSums = 16;
    constexpr Index kMostUnrolledSlices = 64;
    std::vector<SequenceTiling> tilings;
    for (const Index blocks : {1, 2, 4}) {
      for (const Index tiles : {1, 2, 4}) {
        SequenceTiling tiling = Outline(blocks, tiles, kWarps);
        const bool fits = blocks * tiles <= kWarps && SumsOf(tiling) <= kMostSums &&
                          tiling.slices <= kMostUnrolledSlices;
        // Groups that wait for each other must all be running, so each has a multiprocessor.
        if (!fits || tiling.unit_groups > device_.compute_units) continue;
        tiling.on_matrix_unit = true;
        tiling.stream_groups =
            std::min(tiling.stream_groups, device_.compute_units / tiling.unit_groups);
        PlaceWeights(tiling);
        tiling.steps = StepsThatMailHolds(tiling);
        tiling.relative_time = CyclesOfFusedStep(tiling) / CyclesOfSeparateStep();
        tilings.push_back(tiling);
      }
    }
    return tilings;
  }

  /// A launch for each step, unless one group has all the units and so waits for no other.
  SequenceTiling Portable() const {
    const bool is_roomy = device_.max_group_size >= 256 && device_.local_bytes >= Index{48} << 10;
    SequenceTiling tiling = Outline(1, 2, device_.is_gpu && is_roomy ? 8 : 2);
    if (tiling.unit_groups == 1) tiling.steps = recurrence_.steps();
    // The products that a compute unit takes as long for as for the launches that fusing saves.
    const double break_even = device_.is_gpu ? 0x1p20 : 0x1p17;
    tiling.relative_time = static_cast<double>(recurrence_.weights.count()) *
                           static_cast<double>(tiling.streams_in_launch()) /
                           static_cast<double>(device_.compute_units) / break_even;
    if (device_.is_gpu) {
      // An item also waits for each of its slices in turn, where a separate product would be split.
      tiling.relative_time = std::max(tiling.relative_time, static_cast<double>(tiling.slices) / 9);
    }
    return tiling;
  }

 private:
  SequenceTiling Outline(Index blocks, Index tiles, Index warps) const {
    return {.blocks = blocks,
            .tiles = tiles,
            .warps = warps,
            .slices = CeilDiv(slices_, warps),
            .unit_groups = CeilDiv(recurrence_.hidden(), blocks * SequenceTiling::kBlockUnits),
            .stream_groups = CeilDiv(recurrence_.streams(), tiles * SequenceTiling::kTileStreams)};
  }

  /// A warp's, in fragments of 16 rows by a tile.
  Index SumsOf(const SequenceTiling& tiling) const {
    return block_fragments_ / 2 * tiling.blocks * tiling.tiles;
  }
  Index FragmentsOf(const SequenceTiling& tiling) const {
    return block_fragments_ * tiling.blocks * tiling.slices;
  }

  /// OpenCL reports 48 KiB, but a kernel may declare all that a multiprocessor has.
  Index LocalBytes() const {
    if (device_.ptx_arch == 90 || device_.ptx_arch == 100) return 227 << 10;
    return device_.ptx_arch == 80 ? 163 << 10 : 99 << 10;
  }

  /// Counts in fragments, which take four of an item's 255 registers.
  void PlaceWeights(SequenceTiling& tiling) const {
    constexpr Index kMostMail = 8;
    // A compensated product needs its registers for the parts that it splits operands into.
    const Index registers = is_compensated_ ? 0 : 48;
    // A batch of mail should take about as long to multiply as the next takes to come.
    constexpr Index kInstructionsOfBatch = 32;
    tiling.batch = std::clamp<Index>(kInstructionsOfBatch / (2 * SumsOf(tiling)), 1,
                                     std::min(tiling.slices, kMostMail / tiling.tiles));
    const Index mail = std::min(tiling.slices, 2 * tiling.batch) * tiling.tiles;
    tiling.held = std::clamp<Index>(registers - SumsOf(tiling) - mail, 0, FragmentsOf(tiling));
    const Index room = (LocalBytes() - 1024) / kFragmentBytes / tiling.warps - SumsOf(tiling);
    tiling.staged = std::min(FragmentsOf(tiling) - tiling.held, room);
  }

  /// Each step of a launch has mail of its own.
  Index StepsThatMailHolds(const SequenceTiling& tiling) const {
    constexpr Index kMostMailBytes = Index{64} << 20;
    const Index bytes =
        tiling.stream_groups * tiling.tiles * tiling.warps * tiling.slices * kFragmentBytes;
    return std::clamp<Index>(kMostMailBytes / bytes, 1, recurrence_.steps());
  }

  // The rest is a rough model, whose constants are from an H200.

  double CyclesOfInstruction() const { return is_compensated_ ? 6 : 1.6; }

  double CyclesOfFusedStep(const SequenceTiling& tiling) const {
    const auto of_all_warps = [&](Index count) {
      return static_cast<double>(count * tiling.warps);
    };
    const Index reread = FragmentsOf(tiling) - tiling.held - tiling.staged;
    const double reading = 14 * of_all_warps(tiling.tiles * tiling.slices + reread);
    const double multiplying =
        CyclesOfInstruction() * of_all_warps(FragmentsOf(tiling) * tiling.tiles);
    const double adding = 8 * of_all_warps(SumsOf(tiling));
    const Index launches = CeilDiv(recurrence_.streams(), tiling.streams_in_launch());
    return static_cast<double>(launches) * (1500 + reading + multiplying + adding);
  }

  double CyclesOfSeparateStep() const {
    const Index instructions = CeilDiv(recurrence_.hidden(), SequenceTiling::kBlockUnits) *
                               block_fragments_ * slices_ *
                               CeilDiv(recurrence_.streams(), SequenceTiling::kTileStreams);
    const double reading = static_cast<double>(recurrence_.weights.bytes()) / 16;
    return 22000 + (CyclesOfInstruction() * static_cast<double>(instructions) + reading) /
                       static_cast<double>(device_.compute_units);
  }

  const DeviceInfo& device_;
  const Recurrence& recurrence_;
  Index block_fragments_;
  Index slices_;
  bool is_compensated_;
};

}  // namespace

std::string SequenceTiling::ToString() const {
  return fmt::format("{} {}x{}", on_matrix_unit ? "mma" : "portable", blocks * kBlockUnits,
                     tiles * kTileStreams);
}

Index FragmentsOfBlock(Cell cell, Sweep sweep) {
  return 2 * (sweep == Sweep::kForward ? GatesOf(cell) : 1);
}

Index MailDepth(const Recurrence& recurrence, Sweep sweep) {
  return RoundUp(recurrence.hidden(), 2) *
         (sweep == Sweep::kForward ? 1 : GatesOf(recurrence.cell));
}

std::vector<SequenceTiling> RankSequenceTilings(const Context& ctx, const Recurrence& recurrence,
                                                Sweep sweep) {
  if (recurrence.weights.type() == DataType::kDouble) return {};
  const SequenceTiler tiler(ctx, recurrence, sweep);
  if (ctx.device_info().ptx_arch < 80) return {tiler.Portable()};
  std::vector<SequenceTiling> tilings = tiler.ForMatrixUnit();
  std::ranges::stable_sort(tilings, {}, &SequenceTiling::relative_time);
  return tilings;
}

}  // namespace caffe::ops
