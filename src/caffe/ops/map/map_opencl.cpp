#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "caffe/ops/map/allocate_together.hpp"
#include "caffe/ops/map/channel_walk.hpp"
#include "caffe/ops/map/map_backends.hpp"
#include "caffe/ops/map/map_operands.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Divisor, Index, MapOperands> kMapChannels{"ops/map/map.cl", "map_channels"};
constexpr Kernel<ChannelWalk, Divisor, MapOperands> kMapElements{"ops/map/map.cl", "map_elements"};

std::vector<int> Joined(std::vector<int> first, const std::vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The terms that are inputs. With `only`, those that are among them or vary by element.
std::vector<int> InputTerms(const MapCall& call, const std::vector<int>* only = nullptr) {
  std::vector<int> terms;
  for (int term = 0; term < call.formula.size(); ++term) {
    if (call.formula.terms[term].kind != Formula::Kind::kInput) continue;
    if (only == nullptr || call.varies[term] || std::ranges::count(*only, term) > 0) {
      terms.push_back(term);
    }
  }
  return terms;
}

Index MostParts(const MapCall& call) {
  Index most = 0;
  for (const MapInput& input : call.inputs) {
    if (input.role == Role::kPartialSums) most = std::max(most, input.tensor.shape()[0]);
  }
  return most;
}

/// Whether the pass over the elements can read the term from memory as it is.
bool IsPlainChannelInput(const MapCall& call, int position) {
  const Formula::Term& term = call.formula.terms[position];
  return term.kind == Formula::Kind::kInput && call.inputs[term.input].role != Role::kPartialSums;
}

/// Adds every operand, in the order that map.cl has. The elements' are left out unless `elements`.
/// Without `stages`, the channel terms are all inputs.
MapOperands GatherOperands(const MapCall& call, bool elements, bool stages) {
  MapOperands operands(call);
  const std::vector<int> none;
  const std::vector<int> inputs = InputTerms(call, stages ? nullptr : &call.channel_terms);
  const std::span<const MapOutput> outputs = call.outputs;
  const std::span element_outputs = elements ? outputs : outputs.first(0);

  std::vector<int> x =
      operands.AddInputs("ELEMENT_INPUTS", elements ? inputs : none, {Role::kElements});
  x = Joined(x, operands.AddInputs("MASK_INPUTS", elements ? inputs : none, {Role::kMask}));
  std::vector<int> channel_x =
      operands.AddInputs("CHANNEL_INPUTS", inputs, {Role::kChannels, Role::kFirstElements});
  channel_x = Joined(channel_x, operands.AddInputs("PARTIAL_INPUTS", inputs, {Role::kPartialSums}));
  std::vector<int> y = operands.AddOutputs("ELEMENT_OUTPUTS", element_outputs, Role::kElements);
  y = Joined(y, operands.AddOutputs("MASK_OUTPUTS", element_outputs, Role::kMask));
  y = Joined(y, operands.AddOutputs("SUMS", element_outputs, Role::kPartialSums));
  const std::vector<int> channel_y =
      operands.AddOutputs("CHANNEL_OUTPUTS", outputs, Role::kChannels);

  const std::vector<int>& terms = elements ? call.channel_terms : none;
  operands.Count("CHANNEL_TERMS", std::ssize(terms));
  operands.AddFormula("channel_formula", "real", channel_x,
                      stages ? Joined(channel_y, terms) : none);
  if (elements) operands.AddFormula("element_formula", "realv", Joined(x, terms), y);
  return operands;
}

/// Halves the loads that a work-item has in flight, where their values would not fit.
Specialization& FitToRegisters(const DeviceInfo& device, Specialization& specialization) {
  return tuning::HasFewRegisters(device) ? specialization.Define("FEW_REGISTERS", 1)
                                         : specialization;
}

void LaunchOnChannels(const Context& ctx, const MapCall& call) {
  constexpr Index kNarrowestStrip = 8;  // 32 bytes of each part.
  const Index group = StreamingGroupSize(ctx.device_info());
  const auto lines =
      static_cast<Index>(std::bit_ceil(static_cast<size_t>(CeilDiv(MostParts(call), 4))));
  const Index width = std::min(std::max(group / lines, kNarrowestStrip), call.channels());
  const MapOperands operands = GatherOperands(call, false, true);
  Specialization specialization(call.format.type);
  FitToRegisters(ctx.device_info(), specialization).Define("GROUP", group).Define("ELEMENTS", 0);
  ctx.Launch(kMapChannels, operands.Specialize(specialization),
             Grid::Groups(CeilDiv(call.channels(), width), group), call.channels(), call.columns,
             width, operands);
}

/// How many columns a group takes if it is to work on their channels as well, or nothing if the
/// tensor is so large that another launch costs less than narrow tiles.
std::optional<Index> StagingTile(const MapCall& call) {
  constexpr Index kLargestBytes = Index{20} << 20;
  const Index element_bytes = SizeOf(call.format.type);
  if (call.count() * element_bytes > kLargestBytes) return {};
  const Index cache_line = 128 / element_bytes;
  if (call.columns % cache_line == 0 && call.columns > cache_line) return cache_line;
  return call.columns % 32 != 0 && call.columns % 48 == 0 ? 48 : std::min<Index>(call.columns, 32);
}

bool IsGapped(const MapCall& call) {
  const auto has_gaps = [](const auto& operand) {
    return operand.role == Role::kElements && !operand.tensor.is_dense();
  };
  return std::ranges::any_of(call.inputs, has_gaps) || std::ranges::any_of(call.outputs, has_gaps);
}

/// How many rows to take for one, so that odd numbers of channels still fill whole vectors.
Index RowsToFold(const MapCall& call) {
  constexpr Index kTileBytes = 64;
  const Index row_bytes = call.columns * SizeOf(call.format.type);
  if (row_bytes % 16 == 0 || call.outer * call.planes > 1 || IsGapped(call)) return 1;
  return std::gcd(kTileBytes / std::gcd(row_bytes, kTileBytes), call.samples);
}

/// The same map with so many rows side by side. Its columns then repeat the channels.
MapCall Folded(MapCall call, Index rows) {
  call.run /= rows;
  call.columns *= rows;
  return call;
}

/// The largest power of two, up to 16 bytes, to which every operand's vectors are aligned.
Index WidthOf(const MapCall& call, bool stages) {
  Index bits = call.columns | 16 / SizeOf(call.format.type);
  for (const auto& [role, tensor] : call.inputs) {
    if (role == Role::kMask) bits |= call.count() / tensor.count();
    const bool is_vector = role == Role::kElements || (!stages && tensor.count() > 1);
    if (is_vector && role != Role::kPartialSums) bits |= tensor.offset() | tensor.gap();
  }
  for (const MapOutput& output : call.outputs) {
    if (output.role == Role::kElements) bits |= output.tensor.offset() | output.tensor.gap();
  }
  return bits & -bits;
}

/// A mask takes a byte for `width` elements, and each summed term leaves `sums` values.
void AllocateMasksAndSums(const Context& ctx, const MapCall& call, Index width, Index sums) {
  std::vector<Shape> shapes;
  for (const MapOutput& output : call.outputs) {
    if (output.role == Role::kPartialSums) shapes.push_back({sums / output.count, output.count});
  }
  const std::vector<Tensor> tensors = AllocateTogether(ctx, shapes);
  auto next = tensors.begin();
  for (MapOutput& output : call.outputs) {
    if (output.role == Role::kPartialSums) output.tensor = *next++;
    if (output.role == Role::kMask) {
      output.tensor = ctx.Allocate({call.count() / width}, DataType::kUint8);
    }
  }
}

void LaunchOnElements(const Context& ctx, const MapCall& call, bool stages) {
  /// Groups that begin with the channels must be few: no more than can run at once.
  constexpr Index kGroupsThatStage = 2;
  const bool has_few_registers = tuning::HasFewRegisters(ctx.device_info());
  const Index depth = has_few_registers ? ChannelWalk::kDepth / 2 : ChannelWalk::kDepth;
  const bool sums = std::ranges::count(call.outputs, Role::kPartialSums, &MapOutput::role) > 0;
  const Index groups_per_unit = stages ? kGroupsThatStage
                                : sums ? ChannelWalk::kGroupsForSums
                                       : ChannelWalk::kGroupsForElements;
  const Index fold = RowsToFold(call);
  const MapCall walked = Folded(call, fold);
  const Index width = std::min<Index>(WidthOf(walked, stages), has_few_registers ? 4 : 8);
  // Narrow tiles leave few parts, which lets the next pass stage them.
  const ChannelWalk::Extents extents{.rows = walked.outer * walked.run,
                                     .columns = walked.columns,
                                     .planes = walked.planes,
                                     .run = walked.run,
                                     .depth = depth,
                                     .tile = stages || sums ? StagingTile(walked) : std::nullopt};
  const ChannelWalk walk(ctx.device_info(), call.format.type, extents, width, groups_per_unit);

  AllocateMasksAndSums(ctx, call, width, walk.parts() * walk.channels());
  const MapOperands operands = GatherOperands(call, true, stages);
  Specialization specialization = walk.specialization();
  FitToRegisters(ctx.device_info(), specialization);
  specialization.Define("GAPPED", IsGapped(call) ? 1 : 0).Define("STAGED", stages ? 1 : 0);
  specialization.Define("FOLDED", fold > 1 ? 1 : 0);
  ctx.Launch(kMapElements, operands.Specialize(specialization.Define("ELEMENTS", 1)), walk.grid(),
             walk, call.columns, operands);
}

/// One launch for the channels, which leaves their terms in memory, and one for the elements.
void LaunchInTwoSteps(const Context& ctx, const MapCall& call) {
  std::vector<MapOutput> by_channel;
  std::vector<MapOutput> by_element;
  for (const MapOutput& output : call.outputs) {
    (output.role == Role::kChannels ? by_channel : by_element).push_back(output);
  }
  Formula rest = call.formula;
  std::vector<MapInput> inputs(call.inputs.begin(), call.inputs.end());
  const std::vector<Tensor> spare =
      AllocateTogether(ctx, std::vector(call.channel_terms.size(), Shape{call.channels()}));
  auto next_spare = spare.begin();
  for (const int term : call.channel_terms) {
    if (IsPlainChannelInput(call, term)) continue;
    auto stored = std::ranges::find_if(by_channel, [&](const MapOutput& output) {
      return output.term == term && output.keep == 0 && SizeOf(output.tensor.type()) > 2;
    });
    if (stored == by_channel.end()) {
      stored = by_channel.insert(stored, {Role::kChannels, term, *next_spare++});
    }
    rest.terms[term] = {.kind = Formula::Kind::kInput, .input = static_cast<int>(inputs.size())};
    inputs.push_back({Role::kChannels, stored->tensor});
  }
  const auto with = [&](const Formula& formula, std::span<MapOutput> outputs) {
    MapCall part{formula,     inputs,   outputs,      call.format, call.outer,
                 call.planes, call.run, call.columns, call.varies, call.channel_terms};
    part.samples = call.samples;
    return part;
  };
  LaunchOnChannels(ctx, with(call.formula, by_channel));
  LaunchOnElements(ctx, with(rest, by_element), false);
  auto result = by_element.begin();
  for (MapOutput& output : call.outputs) {
    if (output.role != Role::kChannels) output = *result++;
  }
}

}  // namespace

void MapOnDevice(const Context& ctx, const MapCall& call) {
  const bool stores_channels =
      std::ranges::count(call.outputs, Role::kChannels, &MapOutput::role) > 0;
  if (!call.visits_elements) {
    if (stores_channels) LaunchOnChannels(ctx, call);
    return;
  }
  const auto is_plain = [&](int term) { return IsPlainChannelInput(call, term); };
  if (!stores_channels && std::ranges::all_of(call.channel_terms, is_plain)) {
    return LaunchOnElements(ctx, call, false);
  }
  // Every group adds up the parts for a tile of its own.
  const Index most_summands = ctx.device_info().is_gpu ? 16384 : 512;
  const std::optional<Index> tile = StagingTile(Folded(call, RowsToFold(call)));
  if (tile && MostParts(call) * *tile <= most_summands) return LaunchOnElements(ctx, call, true);
  LaunchInTwoSteps(ctx, call);
}

}  // namespace caffe::ops
