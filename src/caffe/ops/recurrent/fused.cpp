#include "caffe/ops/recurrent/fused.hpp"

#include <algorithm>
#include <cstdint>

namespace caffe::ops {
namespace {

/// A `stretch_t`; sequence.clh says what the fields mean.
struct Stretch {
  std::int32_t steps, streams, hidden;
  std::int32_t first_step, last_step, first_stream;
  Divisor slices, tiles, slots;
};

/// Kernels receive SWEEP_PARAMETERS.
struct SweepArguments {
  void Bind(Arguments& arguments) const {
    arguments.AddPlain(stretch);
    In(weights).Bind(arguments);
    Out(mail).Bind(arguments);
    stall.Bind(arguments);
    In(cont).Bind(arguments);
  }

  Stretch stretch;
  Tensor weights;
  Tensor mail;
  Fault stall;
  Tensor cont;
};

constexpr std::string_view kSequenceOperandsFile = "ops/recurrent/sequence_operands.cl";
constexpr Kernel<Index, Index, Divisor, Divisor, In, Out> kPackRecurrentWeights{
    kSequenceOperandsFile, "pack_recurrent_weights"};
constexpr Kernel<Index, Plain<Stretch>, In, Out> kOpenMail{kSequenceOperandsFile, "open_mail"};

constexpr std::string_view kSequenceFile = "ops/recurrent/sequence.cl";
constexpr Kernel<SweepArguments, Index, In, Out, Out, Out> kSweepForward{kSequenceFile,
                                                                         "sweep_forward"};
constexpr Kernel<SweepArguments, In, In, In, In, Out, Out> kSweepBackward{kSequenceFile,
                                                                          "sweep_backward"};

constexpr Index kWordsOfFragment = SequenceTiling::kFragmentBytes / 4;

bool MovesInPairs(Index hidden, std::initializer_list<In> tensors) {
  return VectorWidth(hidden, tensors) >= 2;
}

/// For the extents of a tensor on a device.
std::int32_t StretchField(Index value) { return static_cast<std::int32_t>(value); }

}  // namespace

FusedRecurrence::FusedRecurrence(const Context& ctx, const Recurrence& recurrence, Sweep sweep,
                                 const SequenceTiling& tiling)
    : ctx_(ctx), recurrence_(recurrence), sweep_(sweep), tiling_(tiling) {}

std::optional<FusedRecurrence> FusedRecurrence::IfFaster(const Context& ctx,
                                                         const Recurrence& recurrence,
                                                         Sweep sweep) {
  const CellLimits& limits = recurrence.limits;
  if (ctx.on_host() || limits.clip > 0 || limits.gradient_clip > 0) return std::nullopt;
  const KernelName kernel =
      sweep == Sweep::kForward ? KernelName(kSweepForward) : KernelName(kSweepBackward);
  for (const SequenceTiling& tiling : RankSequenceTilings(ctx, recurrence, sweep)) {
    if (tiling.relative_time >= 1) break;
    FusedRecurrence fused(ctx, recurrence, sweep, tiling);
    const Specialization specialization = fused.SpecializeSweep(recurrence.hidden() % 2 == 0);
    if (!ctx.device()->Refusal(kernel, specialization, tiling.items())) return fused;
  }
  return std::nullopt;
}

template <typename Launch>
void FusedRecurrence::ForEachLaunch(const Tensor& seed, Launch launch) const {
  const Index steps = recurrence_.steps();
  const Index streams = recurrence_.streams();
  const Index slices = tiling_.warps * tiling_.slices;
  const Index tiles = tiling_.stream_groups * tiling_.tiles;
  // A group that waits tells new mail by its not being blank, so a launch uses no slot twice.
  const Index slots = tiling_.on_matrix_unit ? tiling_.steps + 1 : 2;
  SweepArguments shared{
      {.steps = StretchField(steps),
       .streams = StretchField(streams),
       .hidden = StretchField(recurrence_.hidden()),
       .slices = slices,
       .tiles = tiles,
       .slots = slots},
      PackWeights(),
      ctx_.Allocate({slots, tiles, slices, kWordsOfFragment}, DataType::kInt32),
      ctx_.DeclareFault("the work-groups of a recurrence did not all get to run at once, and the "
                        "launch from step {} gave up. Set CAFFE_VENDOR_FEATURES=0 on this device."),
      recurrence_.cont};
  const Specialization for_operands = SpecializeOperands();
  const Index mail_items = shared.mail.count() / 4;
  for (Index stream = 0; stream < streams; stream += tiling_.streams_in_launch()) {
    const Index stream_groups =
        std::min(tiling_.stream_groups,
                 CeilDiv(streams - stream, tiling_.tiles * SequenceTiling::kTileStreams));
    const Grid grid = Grid::Groups(tiling_.unit_groups * stream_groups, tiling_.items());
    shared.stretch.first_stream = StretchField(stream);
    for (Index step = 0; step < steps; step += tiling_.steps) {
      shared.stretch.first_step = StretchField(step);
      shared.stretch.last_step = StretchField(std::min(step + tiling_.steps, steps));
      if (step == 0 || tiling_.on_matrix_unit) {
        ctx_.Launch(kOpenMail, for_operands, Grid::Items(mail_items), mail_items, shared.stretch,
                    seed, shared.mail);
      }
      launch(grid, shared);
    }
  }
  ctx_.Note("fused " + tiling_.ToString(), 2 * static_cast<double>(recurrence_.cont.count()) *
                                               static_cast<double>(recurrence_.weights.count()));
}

void FusedRecurrence::Forward(const Trajectory& trajectory) const {
  const Tensor& constant = recurrence_.constant;
  const Specialization specialization = SpecializeSweep(
      MovesInPairs(recurrence_.hidden(), {trajectory.h, trajectory.gates, trajectory.c, constant}));
  ForEachLaunch(trajectory.initial_h, [&](const Grid& grid, const SweepArguments& shared) {
    ctx_.Launch(kSweepForward, specialization, grid, shared, trajectory.is_kept ? 1 : 0, constant,
                trajectory.gates, trajectory.c, trajectory.h);
  });
}

void FusedRecurrence::Backward(const Trajectory& trajectory, const Tensor& dh, const Tensor& dz,
                               const GradientsOfC& dc) const {
  const Tensor carried = dc.Carrier(ctx_, trajectory);
  const Specialization specialization = SpecializeSweep(MovesInPairs(
      recurrence_.hidden(), {dh, trajectory.gates, trajectory.c, dc.outside, carried, dz}));
  ForEachLaunch({}, [&](const Grid& grid, const SweepArguments& shared) {
    ctx_.Launch(kSweepBackward, specialization, grid, shared, trajectory.gates, trajectory.c, dh,
                dc.outside, carried, dz);
  });
}

Tensor FusedRecurrence::PackWeights() const {
  const Index slices = tiling_.warps * tiling_.slices;
  const Index fragments = FragmentsOfBlock(recurrence_.cell, sweep_) * tiling_.blocks;
  Tensor packed =
      ctx_.Allocate({tiling_.unit_groups, fragments, slices, kWordsOfFragment}, DataType::kInt32);
  const Index items = packed.count() / 4;
  ctx_.Launch(kPackRecurrentWeights, SpecializeOperands(), Grid::Items(items), items,
              recurrence_.hidden(), slices, tiling_.blocks, recurrence_.weights, packed);
  return packed;
}

Specialization FusedRecurrence::SpecializeOperands() const {
  return Specialization(recurrence_.weights.type())
      .Define("CELL", static_cast<Index>(recurrence_.cell))
      .Define("BACKWARD", sweep_ == Sweep::kBackward ? 1 : 0)
      .Define("TF32", tiling_.on_matrix_unit && ctx_.precision() == Precision::kTf32 ? 1 : 0);
}

Specialization FusedRecurrence::SpecializeSweep(bool paired) const {
  Specialization specialization = SpecializeOperands();
  specialization.Define("PAIRED", paired ? 1 : 0)
      .Define("BLOCKS", tiling_.blocks)
      .Define("TILES", tiling_.tiles)
      .Define("WARPS", tiling_.warps)
      .Define("MATRIX_UNIT", tiling_.on_matrix_unit ? 1 : 0);
  if (tiling_.on_matrix_unit) {
    specialization.Define("SLICES", tiling_.slices)
        .Define("HELD", tiling_.held)
        .Define("STAGED", tiling_.staged)
        .Define("BATCH", tiling_.batch);
  }
  return specialization;
}

}  // namespace caffe::ops
