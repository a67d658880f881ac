// The host runs a formula one stage at a time, over blocks that stay in its first cache.
#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/map/host_evaluator.hpp"
#include "caffe/ops/map/map_backends.hpp"
#include "caffe/ops/map/map_program.hpp"
#include "caffe/ops/map/map_x86.hpp"

namespace caffe::ops {
namespace {

constexpr Index kMapBlock = 512;
/// So many additions keep a sum in float accurate. Beyond them it moves to a double.
constexpr Index kBlocksInOneSum = 64;
/// Fewer elements are interpreted in less time than it takes to write their code.
constexpr Index kFewestCompiled = 4096;

/// The terms that do not vary within a channel, for every channel.
template <typename T>
class ChannelValues {
 public:
  ChannelValues(const MapCall& call, Evaluator<T> evaluate)
      : call_(call), channels_(call.channels()), starts_(call.formula.size()) {
    Index size = 0;
    for (int term = 0; term < call.formula.size(); ++term) {
      if (!call.varies[term]) starts_[term] = std::exchange(size, size + channels_);
    }
    values_.resize(size);
    for (int term = 0; term < call.formula.size(); ++term) {
      if (!call.varies[term]) Compute(call.formula.terms[term], evaluate, &values_[starts_[term]]);
    }
  }

  const T* operator[](int term) const { return term < 0 ? nullptr : &values_[starts_[term]]; }

  void Store(const MapOutput& output) const {
    const T* value = (*this)[output.term];
    const auto keep = static_cast<T>(output.keep);
    for (T& stored : output.tensor.host<T>()) stored = *value++ + (keep == 0 ? 0 : keep * stored);
  }

 private:
  void Compute(const Formula::Term& term, Evaluator<T> evaluate, T* values) const {
    if (term.kind == Formula::Kind::kInput) return Load(call_.inputs[term.input], values);
    if (term.kind == Formula::Kind::kConstant) {
      std::fill_n(values, channels_, static_cast<T>(term.constant));
      return;
    }
    const auto [a, b, c] = term.arguments;
    evaluate({term.primitive, channels_, {(*this)[a], (*this)[b], (*this)[c]}, values});
  }

  void Load(const MapInput& input, T* values) const {
    const Tensor& tensor = input.tensor;
    if (tensor.count() == 0) return;
    const T* const source = tensor.host<const T>().data();
    if (input.role == Role::kFirstElements) {
      for (Index plane = 0; plane < call_.planes; ++plane) {
        std::copy_n(source + plane * call_.run * (call_.columns + tensor.gap()), call_.columns,
                    values + plane * call_.columns);
      }
      return;
    }
    const Index parts = input.role == Role::kPartialSums ? tensor.shape()[0] : 1;
    const Index count = tensor.count() / parts;
    std::copy_n(source, count, values);
    for (Index i = 0; parts > 1 && i < count; ++i) {
      double sum = 0;
      for (Index part = 0; part < parts; ++part) sum += source[part * (count + tensor.gap()) + i];
      values[i] = static_cast<T>(sum);
    }
    for (Index i = count; i < channels_; ++i) values[i] = values[i - count];
  }

  const MapCall& call_;
  Index channels_;
  std::vector<Index> starts_;
  std::vector<T> values_;
};

/// Whole rows, or a part of one.
struct MapBlock {
  Index row;
  Index rows;
  Index column;
  Index columns;
};

/// One thread's share of the pass over the elements.
template <typename T>
class ElementWalk {
 public:
  ElementWalk(const MapCall& call, const MapProgram& program, std::span<const MapStage> stages,
              const ChannelValues<T>& by_channel, Evaluator<T> evaluate)
      : call_(call),
        program_(program),
        stages_(stages),
        by_channel_(by_channel),
        evaluate_(evaluate),
        rows_in_block_(std::clamp<Index>(kMapBlock / call.columns, 1, call.run)),
        pattern_size_(RoundUp(rows_in_block_ * call.columns, kAlignment)),
        memory_(program.registers * kMapBlock +
                (std::ssize(program.patterns) + std::ssize(program.sums)) * pattern_size_ +
                kAlignment),
        addresses_(program.places),
        totals_(program.sums.size() * call.channels()) {
    const auto misalignment = reinterpret_cast<std::uintptr_t>(memory_.data()) / sizeof(T);
    patterns_ = memory_.data() + (kAlignment - misalignment % kAlignment);
    sums_ = patterns_ + std::ssize(program.patterns) * pattern_size_;
    registers_ = sums_ + std::ssize(program.sums) * pattern_size_;
    for (int i = 0; i < program.registers; ++i) addresses_[i] = registers_ + i * kMapBlock;
  }

  void Run(IndexRange rows) {
    for (Index first = rows.first, last = 0; first < rows.last; first = last) {
      const Index piece = first / call_.run;
      last = std::min((piece + 1) * call_.run, rows.last);
      RunPlane(piece % call_.planes * call_.columns, {first, last});
    }
  }

  /// Sum `index` of the program, for each channel.
  const double* totals(size_t index) const { return &totals_[index * call_.channels()]; }

 private:
  static constexpr Index kAlignment = 16;

  void RunPlane(Index first_channel, IndexRange rows) {
    for (size_t i = 0; i < program_.patterns.size(); ++i) {
      const T* const values = by_channel_[program_.patterns[i].term] + first_channel;
      T* const pattern = patterns_ + i * pattern_size_;
      std::copy_n(values, call_.columns, pattern);
      for (Index at = call_.columns; at < rows_in_block_ * call_.columns; at *= 2) {
        std::copy_n(pattern, std::min(at, rows_in_block_ * call_.columns - at), pattern + at);
      }
    }
    Index blocks = 0;
    for (Index row = rows.first; row < rows.last; row += rows_in_block_) {
      for (Index column = 0; column < call_.columns; column += kMapBlock) {
        RunBlock({row, std::min(rows_in_block_, rows.last - row), column,
                  std::min(kMapBlock, call_.columns - column)});
      }
      if (++blocks % kBlocksInOneSum == 0) FlushSums(first_channel);
    }
    FlushSums(first_channel);
  }

  void RunBlock(const MapBlock& block) {
    for (size_t i = 0; i < program_.patterns.size(); ++i) {
      addresses_[program_.patterns[i].place] = patterns_ + i * pattern_size_ + block.column;
    }
    for (size_t i = 0; i < program_.sums.size(); ++i) {
      addresses_[program_.sums[i].place] = sums_ + i * pattern_size_ + block.column;
    }
    for (const MapProgram::Stream& stream : program_.loads) Open(stream, block, true);
    for (const MapProgram::Stream& stream : program_.stores) Open(stream, block, false);
    for (const MapStage& stage : stages_) RunStage(stage, block.rows * block.columns);
    for (const MapProgram::Stream& stream : program_.stores) {
      if (!stream.is_direct) Exchange(stream, block, false);
    }
  }

  void RunStage(const MapStage& stage, Index count) {
    const Index done = stage.loop == nullptr ? 0 : count - count % MapStage::kLanes;
    if constexpr (std::is_same_v<T, float>) {
      if (done > 0) stage.loop(addresses_.data(), done * Index{sizeof(float)});
    }
    const auto rest = [&](int place) { return place < 0 ? nullptr : addresses_[place] + done; };
    for (size_t i = stage.first; i < stage.last && done < count; ++i) {
      const auto& [primitive, from, to, logistic_slope] = program_.instructions[i];
      if constexpr (std::is_same_v<T, float>) {
        if (logistic_slope != 0) {
          simd::ActiveKernels().apply_gate({.slope = logistic_slope}, {rest(from[0])}, 1,
                                           count - done, {rest(to)});
          continue;
        }
      }
      evaluate_({primitive, count - done, {rest(from[0]), rest(from[1]), rest(from[2])}, rest(to)});
    }
  }

  void Open(const MapProgram::Stream& stream, const MapBlock& block, bool loads) {
    if (stream.is_direct) {
      addresses_[stream.place] = RowOf<T>(*stream.tensor, block.row) + block.column;
    } else if (loads) {
      Exchange(stream, block, true);
    }
  }

  /// Copies between a tensor and the register that stands for it.
  void Exchange(const MapProgram::Stream& stream, const MapBlock& block, bool loads) {
    const Tensor& tensor = *stream.tensor;
    const Index rows = tensor.is_dense() ? 1 : block.rows;
    const Index size = block.rows * block.columns / rows;
    for (Index row = 0; row < rows; ++row) {
      T* const values = addresses_[stream.place] + row * size;
      if (tensor.type() == DataType::kUint8) {
        std::uint8_t* const mask = RowOf<std::uint8_t>(tensor, block.row) + block.column;
        if (loads) std::copy_n(mask, size, values);
        for (Index i = 0; !loads && i < size; ++i) mask[i] = values[i] != 0 ? 1 : 0;
      } else {
        T* const stored = RowOf<T>(tensor, block.row + row) + block.column;
        std::copy_n(loads ? stored : values, size, loads ? values : stored);
      }
    }
  }

  template <typename Element>
  Element* RowOf(const Tensor& tensor, Index row) const {
    return static_cast<Element*>(tensor.memory()->handle()) + tensor.offset() +
           row * (call_.columns + tensor.gap());
  }

  void FlushSums(Index first_channel) {
    for (size_t i = 0; i < program_.sums.size(); ++i) {
      double* const totals = &totals_[i * call_.channels() + first_channel];
      T* sum = sums_ + i * pattern_size_;
      for (Index row = 0; row < rows_in_block_; ++row) {
        for (Index c = 0; c < call_.columns; ++c) totals[c] += std::exchange(*sum++, 0);
      }
    }
  }

  const MapCall& call_;
  const MapProgram& program_;
  std::span<const MapStage> stages_;
  const ChannelValues<T>& by_channel_;
  Evaluator<T> evaluate_;
  Index rows_in_block_;
  Index pattern_size_;
  std::vector<T> memory_;
  /// The channels' values and their sums, each repeated for the rows of a block.
  T* patterns_;
  T* sums_;
  T* registers_;
  std::vector<T*> addresses_;
  std::vector<double> totals_;
};

template <typename T>
void VisitElements(const Context& ctx, const MapCall& call, const ChannelValues<T>& by_channel,
                   Evaluator<T> evaluate) {
  for (MapOutput& output : call.outputs) {
    if (output.role == Role::kMask) output.tensor = ctx.Allocate({call.count()}, DataType::kUint8);
  }
  const bool is_fast = ctx.fast_host && std::is_same_v<T, float>;
  const MapProgram program(call, is_fast);
  const bool compiles = is_fast && call.count() >= kFewestCompiled;
  const std::vector<MapStage> stages =
      compiles ? CompileStages(program) : std::vector<MapStage>{{0, program.instructions.size()}};
  const Index threads = ThreadsFor(call.count() * std::max<Index>(call.formula.size() / 8, 1));
  std::vector<ElementWalk<T>> walks;
  walks.reserve(threads);
  for (Index i = 0; i < threads; ++i)
    walks.emplace_back(call, program, stages, by_channel, evaluate);
  const IndexRange rows{0, call.count() / call.columns};
  ForEachPart(threads, [&](Index thread) { walks[thread].Run(rows.Part(thread, threads)); });

  for (size_t i = 0; i < program.sums.size(); ++i) {
    MapOutput& output = call.outputs[program.sums[i].output];
    std::vector<double> totals(output.count);
    for (const ElementWalk<T>& walk : walks) {
      for (Index c = 0; c < call.channels(); ++c) totals[c % output.count] += walk.totals(i)[c];
    }
    output.tensor = ctx.Allocate({1, output.count}, DataTypeOf<T>());
    std::ranges::copy(totals, output.tensor.host<T>().begin());
  }
}

template <typename T>
void InterpretMap(const Context& ctx, const MapCall& call, Evaluator<T> evaluate) {
  const ChannelValues<T> by_channel(call, evaluate);
  for (const MapOutput& output : call.outputs) {
    if (output.role == Role::kChannels) by_channel.Store(output);
  }
  if (call.visits_elements) VisitElements(ctx, call, by_channel, evaluate);
}

}  // namespace

void MapOnHost(const Context& ctx, const MapCall& call) {
  WithRealType(call.format.type,
               [&]<typename T>(T) { InterpretMap(ctx, call, HostEvaluator<T>(ctx)); });
}

}  // namespace caffe::ops
