#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "caffe/ops/map/channel_walk.hpp"
#include "caffe/ops/map/map_backends.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

/// `layout_t` in map_operands.clh.
struct OperandLayout {
  std::int32_t pitch = 0;
  std::int32_t parts = 0;
  std::int32_t part_pitch = 0;
};

/// The operands and constants of one launch, and the text that tells map.cl what they are.
class MapOperands {
 public:
  explicit MapOperands(const MapCall& call) : call_(call) {}

  /// Adds the inputs of these roles that `terms` stand for, and returns those terms.
  std::vector<int> AddInputs(std::string_view macro, const std::vector<int>& terms,
                             std::initializer_list<Role> roles) {
    std::vector<int> added;
    for (const int term : terms) {
      const MapInput& input = call_.inputs[call_.formula.terms[term].input];
      if (std::ranges::find(roles, input.role) == roles.end()) continue;
      Add(input.role, input.tensor, false);
      added.push_back(term);
    }
    Count(macro, std::ssize(added));
    return added;
  }

  /// Adds the outputs of a role, and returns their terms.
  std::vector<int> AddOutputs(std::string_view macro, std::span<const MapOutput> outputs,
                              Role role) {
    std::vector<int> added;
    for (const MapOutput& output : outputs) {
      if (output.role != role) continue;
      Add(role, output.tensor, true);
      added.push_back(output.term);
      if (role == Role::kChannels) constants_.push_back(output.keep);
    }
    Count(macro, std::ssize(added));
    return added;
  }

  void Count(std::string_view macro, Index count) {
    source_ += fmt::format("#define {} {}\n", macro, count);
  }

  void AddFormula(std::string_view name, std::string_view type, const std::vector<int>& arguments,
                  const std::vector<int>& results) {
    source_ += FormulaSource(call_.formula, name, type, arguments, results, constants_);
  }

  Specialization Specialize(Specialization specialization) const {
    std::string source = source_ + "#define EACH_OPERAND(F)";
    for (size_t i = 0; i < operands_.size(); ++i) source += fmt::format(" F({})", i);
    source += "\n#define EACH_CONSTANT(F)";
    for (size_t i = 0; i < constants_.size(); ++i) source += fmt::format(" F({})", i);
    return specialization.Define("NARROW", narrow_).Replace("ops/map/map_formulas.clh", source);
  }

  void Bind(Arguments& arguments) const {
    for (const Operand& operand : operands_) {
      arguments.AddBuffer(operand.tensor.memory().get(), operand.is_written);
    }
    const size_t first = arguments.entries().size();
    for (const double constant : constants_) arguments.AddReal(constant);
    arguments.AddReal(0);
    for (const Operand& operand : operands_) {
      arguments.AddIndex(operand.tensor.offset());
      arguments.AddPlain(operand.layout);
    }
    arguments.JoinValues(first);
  }

 private:
  struct Operand {
    Tensor tensor;
    OperandLayout layout;
    bool is_written;
  };

  void Add(Role role, const Tensor& tensor, bool is_written) {
    const bool goes_by_channel = role == Role::kChannels || role == Role::kFirstElements;
    if (goes_by_channel && tensor && SizeOf(tensor.type()) == 2) {
      narrow_ |= Index{1} << operands_.size();
    }
    operands_.push_back(
        {tensor.count() > 0 ? tensor : Tensor(), LayoutOf(role, tensor), is_written});
  }

  OperandLayout LayoutOf(Role role, const Tensor& tensor) const {
    const auto narrowed = [](Index value) { return static_cast<std::int32_t>(value); };
    const auto plane_pitch = [&](Index count) {
      return narrowed(count == call_.channels() ? call_.columns : count == 1 ? -1 : 0);
    };
    switch (role) {
      case Role::kElements:
        return {narrowed(tensor.gap())};
      case Role::kMask:
        return {std::countr_zero(static_cast<size_t>(call_.count() / tensor.count()))};
      case Role::kChannels:
        return {plane_pitch(tensor.count())};
      case Role::kPartialSums: {
        const Shape& shape = tensor.shape();
        return {plane_pitch(shape[1]), narrowed(shape[0]), narrowed(shape[1] + tensor.gap())};
      }
      case Role::kFirstElements:
        break;
    }
    return {narrowed(call_.planes == 1 ? 0 : call_.run * (call_.columns + tensor.gap()))};
  }

  const MapCall& call_;
  std::vector<Operand> operands_;
  std::vector<double> constants_;
  Index narrow_ = 0;
  std::string source_;
};

constexpr Kernel<Index, Divisor, Index, MapOperands> kMapChannels{"ops/map/map.cl", "map_channels"};
constexpr Kernel<ChannelWalk, MapOperands> kMapElements{"ops/map/map.cl", "map_elements"};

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

void LaunchOnElements(const Context& ctx, const MapCall& call, bool stages) {
  /// Groups that begin with the channels must be few: no more than can run at once.
  constexpr Index kGroupsThatStage = 2;
  const Index depth =
      tuning::HasFewRegisters(ctx.device_info()) ? ChannelWalk::kDepth / 2 : ChannelWalk::kDepth;
  const bool sums = std::ranges::count(call.outputs, Role::kPartialSums, &MapOutput::role) > 0;
  const Index groups_per_unit = stages ? kGroupsThatStage
                                : sums ? ChannelWalk::kGroupsForSums
                                       : ChannelWalk::kGroupsForElements;
  const Index width = WidthOf(call, stages);
  // Narrow tiles leave few parts, which lets the next pass stage them.
  const ChannelWalk::Extents extents{.rows = call.outer * call.run,
                                     .columns = call.columns,
                                     .planes = call.planes,
                                     .run = call.run,
                                     .depth = depth,
                                     .tile = stages || sums ? StagingTile(call) : std::nullopt};
  const ChannelWalk walk(ctx.device_info(), call.format.type, extents, width, groups_per_unit);

  bool is_gapped = std::ranges::any_of(call.inputs, [](const MapInput& input) {
    return input.role == Role::kElements && !input.tensor.is_dense();
  });
  for (MapOutput& output : call.outputs) {
    if (output.role == Role::kMask) {
      output.tensor = ctx.Allocate({call.count() / width}, DataType::kUint8);
    } else if (output.role == Role::kPartialSums) {
      output.tensor = ctx.Allocate({walk.parts() * call.channels() / output.count, output.count},
                                   RealTypeOf(call.format.type));
    }
    is_gapped = is_gapped || !output.tensor.is_dense();
  }
  const MapOperands operands = GatherOperands(call, true, stages);
  Specialization specialization = walk.specialization();
  FitToRegisters(ctx.device_info(), specialization);
  specialization.Define("GAPPED", is_gapped ? 1 : 0).Define("STAGED", stages ? 1 : 0);
  ctx.Launch(kMapElements, operands.Specialize(specialization.Define("ELEMENTS", 1)), walk.grid(),
             walk, operands);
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
  for (const int term : call.channel_terms) {
    if (IsPlainChannelInput(call, term)) continue;
    auto stored = std::ranges::find_if(by_channel, [&](const MapOutput& output) {
      return output.term == term && output.keep == 0 && SizeOf(output.tensor.type()) > 2;
    });
    if (stored == by_channel.end()) {
      const Tensor values = ctx.Allocate({call.channels()}, RealTypeOf(call.format.type));
      stored = by_channel.insert(stored, {Role::kChannels, term, values});
    }
    rest.terms[term] = {.kind = Formula::Kind::kInput, .input = static_cast<int>(inputs.size())};
    inputs.push_back({Role::kChannels, stored->tensor});
  }
  const auto with = [&](const Formula& formula, std::span<MapOutput> outputs) {
    return MapCall{formula,     inputs,   outputs,      call.format, call.outer,
                   call.planes, call.run, call.columns, call.varies, call.channel_terms};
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
  const std::optional<Index> tile = StagingTile(call);
  if (tile && MostParts(call) * *tile <= most_summands) return LaunchOnElements(ctx, call, true);
  LaunchInTwoSteps(ctx, call);
}

}  // namespace caffe::ops
