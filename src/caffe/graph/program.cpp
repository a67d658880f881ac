#include "caffe/graph/program.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/graph/ops/arrays.hpp"
#include "caffe/graph/ops/map.hpp"
#include "caffe/graph/ops/parts.hpp"
#include "caffe/graph/ops/product.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe::graph {
namespace {

template <typename Kind>
bool Runs(const std::shared_ptr<const Op>& op) {
  return dynamic_cast<const Kind*>(op.get()) != nullptr;
}

}  // namespace

Program::Program(const Schedule& schedule, const std::map<Id, Slot>& given,
                 const std::vector<Id>& kept, const Options& options, Surroundings surroundings)
    : options_(options), surroundings_(std::move(surroundings)), slots_(given) {
  const Graph& graph = schedule.graph;
  for (const Step& step : schedule.steps) {
    Instruction instruction{.op = step.op, .layers = step.layers};
    for (const Id id : step.inputs) instruction.inputs.push_back({&SlotOf(graph, id), false});
    for (const Id id : step.results) {
      // A call that is repeated for another result must not touch the one that was given.
      Slot* const slot = id < 0 ? nullptr : &SlotOf(graph, given.contains(id) ? -1 - id : id);
      instruction.results.push_back(slot);
    }
    step.is_hoisted ? Hoist(std::move(instruction)) : steps_.push_back(std::move(instruction));
  }

  std::vector<const Slot*> kept_slots;
  kept_slots.reserve(kept.size() + given.size());
  for (const Id id : kept) kept_slots.push_back(&SlotOf(graph, id));
  for (const auto& [id, slot] : given) {
    slots_.at(id).whole = nullptr;
    if (!options.frees_given) kept_slots.push_back(&slots_.at(id));
  }
  MarkProductInputs();
  if (options.joins_in_place) JoinInPlace();
  MarkFinalResults();
  if (options.frees) FindLastUses(kept_slots);

  std::set<const void*> weights;
  for (const auto& [id, slot] : slots_) {
    if (id >= 0 && graph[id].is_steady && slot.array != nullptr) {
      weights.insert(slot.array->identity());
    }
  }
  Tape::PlaceOfStep place_of;
  if (surroundings_.place_of) {
    place_of = [this](int step) { return surroundings_.place_of(steps_[step].layers.front()); };
  }
  replayer_ = std::make_unique<Replayer>(std::move(weights), options.variants, place_of);
}

Program::~Program() = default;

/// A negative `id` names a spare slot like that of -1 - id.
Slot& Program::SlotOf(const Graph& graph, Id id) {
  const Node& node = graph[id < 0 ? -1 - id : id];
  const auto found = slots_.find(id);
  if (found != slots_.end()) return found->second;
  const bool is_array = node.op == nullptr && node.array != nullptr;
  return slots_[id] = {node.shape, is_array ? node.array : nullptr, node.constant};
}

void Program::Hoist(Instruction instruction) {
  Hoisted hoisted;
  for (const Operands::Input& input : instruction.inputs) {
    if (input.slot->array != nullptr) hoisted.sources.emplace_back(input.slot->array, 0);
    for (const Hoisted& earlier : hoisted_) {
      if (!input.slot->is_hoisted ||
          std::ranges::count(earlier.instruction.results, input.slot) == 0) {
        continue;
      }
      hoisted.sources.insert(hoisted.sources.end(), earlier.sources.begin(), earlier.sources.end());
    }
  }
  for (Slot* result : instruction.results) result->is_hoisted = true;
  hoisted.instruction = std::move(instruction);
  hoisted_.push_back(std::move(hoisted));
}

void Program::MarkProductInputs() {
  std::map<Slot*, bool> feeds_only_products;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const bool passes_on = step->op == ReshapeOp() && feeds_only_products[step->results[0]];
    for (size_t i = 0; i < step->inputs.size(); ++i) {
      bool& only = feeds_only_products.try_emplace(step->inputs[i].slot, true).first->second;
      only = only && (passes_on || (i < 2 && Runs<ProductOp>(step->op)));
    }
  }
  for (const auto& [slot, only] : feeds_only_products) slot->feeds_only_products = only;
}

void Program::JoinInPlace() {
  // A map can read a run of channels. Any other op would have to copy it.
  std::map<const Slot*, int> other_readers;
  std::set<const Slot*> can_be_gapped;
  for (const Instruction& step : steps_) {
    const bool is_map = Runs<MapOp>(step.op);
    for (const Operands::Input& input : step.inputs) other_readers[input.slot] += is_map ? 0 : 1;
    if (is_map || (Runs<ProductOp>(step.op) && step.results.size() == 1)) {
      can_be_gapped.insert(step.results.begin(), step.results.end());
    }
  }
  for (const Instruction& step : steps_) {
    if (!JoinsChannels(*step.op)) continue;
    Index first = 0;
    for (const auto& [part, is_last_use] : step.inputs) {
      if (can_be_gapped.contains(part) && other_readers[part] == 1) {
        part->whole = step.results[0];
        part->first_channel = first;
      }
      first += part->shape[1];
    }
  }
}

void Program::MarkFinalResults() {
  if (options_.may_lag.empty()) return;
  std::map<const Array*, int> uses;
  for (const Instruction& step : steps_) {
    for (const Operands::Input& input : step.inputs) ++uses[input.slot->array];
    for (const Slot* result : step.results) ++uses[result != nullptr ? result->array : nullptr];
  }
  const auto is_final = [&](const Slot* result) {
    return result != nullptr && options_.may_lag.contains(result->array) &&
           uses[result->array] == 1;
  };
  for (const Instruction& step : steps_) {
    if (!std::ranges::all_of(step.results, is_final)) continue;
    for (Slot* result : step.results) result->is_final_result = true;
  }
}

void Program::FindLastUses(const std::vector<const Slot*>& kept) {
  std::set<const Slot*> lives_on(kept.begin(), kept.end());
  const auto dies_here = [&](const Slot* slot) {
    return slot != nullptr && slot->array == nullptr && !slot->is_hoisted &&
           lives_on.insert(slot).second;
  };
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (Slot* result : step->results) {
      if (dies_here(result)) step->released.push_back(result);
    }
    for (Operands::Input& input : step->inputs) {
      input.is_last_use = dies_here(input.slot);
      if (input.is_last_use) step->released.push_back(input.slot);
    }
  }
}

std::vector<StepReport> Program::Steps() const {
  std::vector<StepReport> reports;
  for (const Instruction& step : steps_) {
    if (!step.op->name().empty()) reports.push_back({step.layers, step.op->name(), {}});
  }
  return reports;
}

void Program::Release() {
  for (const Instruction& step : steps_) {
    for (Slot* slot : step.results) {
      if (slot != nullptr && slot->array == nullptr) slot->cell.Clear();
    }
  }
}

void Program::RefreshHoisted(Context& ctx) {
  for (auto& [instruction, sources] : hoisted_) {
    const auto is_current = [](const auto& source) {
      return source.first->version() == source.second;
    };
    if (std::ranges::all_of(sources, is_current) && (!sources.empty() || has_run_)) continue;
    Execute(ctx, instruction, nullptr);
    for (auto& [array, version] : sources) version = array->version();
  }
  has_run_ = true;
}

bool Program::Run(Context& ctx, int first, int last, const StepHook& hook) {
  if (first == 0) RefreshHoisted(ctx);
  const auto run_step = [&](Context& own, int step) { Execute(own, steps_[step], hook); };
  if (options_.replays && !hook && !ctx.on_host()) {
    const std::uint64_t tuning = tuning::VersionOfResults();
    if (std::exchange(tuning_version_, tuning) != tuning) DropTapes();
    return replayer_->Run(ctx, first, last, run_step);
  }
  DropTapes();
  for (int step = first; step < last; ++step) run_step(ctx, step);
  return false;
}

void Program::Execute(Context& ctx, const Instruction& instruction, const StepHook& hook) const {
  const int layer = instruction.layers.front();
  const bool is_watched = hook && !instruction.op->name().empty();
  ctx.scope = surroundings_.name_of(layer);
  if (is_watched) hook({instruction.layers, instruction.op->name(), {}}, false);
  try {
    Operands operands(ctx, instruction.inputs, instruction.results);
    instruction.op->Run(ctx, operands);
  } catch (Error& error) {
    if (surroundings_.place_of) error.AddContext(surroundings_.place_of(layer));
    throw;
  }
  if (is_watched) {
    const Slot* const result = instruction.results.empty() ? nullptr : instruction.results[0];
    hook({instruction.layers, instruction.op->name(),
          result != nullptr ? result->cell.Get().value_or(Tensor()) : Tensor()},
         true);
  }
  for (Slot* slot : instruction.released) slot->cell.Clear();
}

}  // namespace caffe::graph
