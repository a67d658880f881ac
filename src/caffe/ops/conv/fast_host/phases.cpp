// The data gradient of any convolution, and so Deconvolution. The pixels of dx that are equal
// modulo the strides are a *phase*. They all take the same taps, each of which is a matrix product.
#include <algorithm>
#include <array>
#include <vector>

#include "caffe/ops/conv/fast_host/direct.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"

namespace caffe::ops {
namespace {

/// Along one axis, pixel i of a phase is `first + i * stride` of dx.
struct HostPhaseAxis {
  /// It reads pixel `i + shift` of dy.
  struct Tap {
    Index number;
    Index shift;
  };

  HostPhaseAxis(const ConvAxis& axis, Index first)
      : first(first), size(CeilDiv(axis.input - first, axis.stride)) {
    for (Index tap = 0; tap < axis.kernel; ++tap) {
      const Index reach = first + axis.pad - tap * axis.dilation;
      if (reach % axis.stride == 0) taps.push_back({tap, reach / axis.stride});
    }
  }

  Index first;
  Index size;
  std::vector<Tap> taps;
};

class PhasesRun {
 public:
  PhasesRun(const Context& ctx, const ConvCall& call)
      : problem_(call.problem),
        filters_(ctx, call),
        dy_(ctx.Allocate({call.first.count() + problem_.out_channels}, DataType::kFloat)),
        zeros_(call.first.count()),
        output_(OutputOf(call)),
        threads_(ThreadsFor(CyclesOf(call))),
        sums_(ctx.Allocate({threads_, kRowsInABlock, filters_.columns()}, DataType::kFloat)) {
    ForEachRange(zeros_, 1, [&](IndexRange range) {
      std::copy_n(FloatsOf(call.first) + range.first, range.size(), FloatsOf(dy_) + range.first);
    });
    std::fill_n(FloatsOf(dy_) + zeros_, problem_.out_channels, 0.0F);
    for (const ConvAxis& axis : problem_.axes) outputs_.push_back(axis.output());
  }

  void Run() const {
    Index phases = 1;
    for (const ConvAxis& axis : problem_.axes) phases *= std::min(axis.stride, axis.input);
    ForEachPart(threads_, [&](Index thread) {
      for (Index number = 0; number < phases; ++number) RunPhase(PhaseAt(number), thread);
    });
  }

 private:
  /// The innermost axis comes last.
  using Phase = std::vector<HostPhaseAxis>;
  using Offsets = std::array<Index, kRowsInABlock>;

  /// Some pixels of a phase.
  struct Block {
    Index rows;
    /// (pixel, axis), with the image's number as the first axis.
    std::vector<Index> coordinates;
    /// Their numbers in dx.
    Offsets pixels;
  };

  Phase PhaseAt(Index number) const {
    Phase phase;
    phase.reserve(problem_.axes.size());
    for (const ConvAxis& axis : problem_.axes) {
      const Index phases = std::min(axis.stride, axis.input);
      phase.emplace_back(axis, number % phases);
      number /= phases;
    }
    return phase;
  }

  void RunPhase(const Phase& phase, Index thread) const {
    Index pixels = problem_.batch;
    for (const HostPhaseAxis& axis : phase) pixels *= axis.size;
    const ProductGrid grid(pixels, filters_.columns(), threads_);
    if (thread >= grid.parts() || grid.columns(thread).size() <= 0) return;
    const simd::Rows<float> sums{FloatsOf(sums_) + thread * kRowsInABlock * filters_.columns(),
                                 grid.columns(thread).size()};
    Block block;
    ForEachBlock(grid.rows(thread), kRowsInABlock, [&](IndexRange rows) {
      Locate(phase, rows, block);
      for (Index group = 0; group < problem_.groups; ++group) {
        Sum(phase, block, group, grid.columns(thread), sums);
        Scatter(block, group * filters_.columns() + grid.columns(thread).first, sums);
      }
    });
  }

  void Locate(const Phase& phase, IndexRange rows, Block& block) const {
    const Index axes = std::ssize(phase);
    block.rows = rows.size();
    block.coordinates.resize(block.rows * (axes + 1));
    for (Index row = 0; row < block.rows; ++row) {
      Index* const at = &block.coordinates[row * (axes + 1)];
      if (row > 0 && axes > 0 && at[-1] + 1 < phase.back().size) {
        // The next along a line.
        std::copy(at - axes - 1, at, at);
        ++at[axes];
        block.pixels[row] = block.pixels[row - 1] + problem_.axes.back().stride;
        continue;
      }
      at[0] = rows.first + row;
      for (Index a = axes - 1; a >= 0; at[0] /= phase[a--].size) at[a + 1] = at[0] % phase[a].size;
      Index pixel = at[0];
      for (Index a = 0; a < axes; ++a) {
        const ConvAxis& axis = problem_.axes[a];
        pixel = pixel * axis.input + phase[a].first + at[a + 1] * axis.stride;
      }
      block.pixels[row] = pixel;
    }
  }

  /// Finds where the block's pixels read dy for the phase's tap `index`, and returns the number of
  /// that tap in the filter.
  Index LocateSources(const Phase& phase, const Block& block, Index index, Offsets& offsets) const {
    const Index axes = std::ssize(phase);
    for (Index row = 0; row < block.rows; ++row) offsets[row] = block.coordinates[row * (axes + 1)];
    Index number = 0;
    for (Index a = 0; a < axes; index /= std::ssize(phase[a++].taps)) {
      const HostPhaseAxis::Tap& tap = phase[a].taps[index % std::ssize(phase[a].taps)];
      number = number * problem_.axes[a].kernel + tap.number;
      for (Index row = 0; row < block.rows; ++row) {
        const Index at = block.coordinates[row * (axes + 1) + a + 1] + tap.shift;
        const bool hits = offsets[row] >= 0 && at >= 0 && at < outputs_[a];
        offsets[row] = hits ? offsets[row] * outputs_[a] + at : -1;
      }
    }
    for (Index row = 0; row < block.rows; ++row) {
      offsets[row] = offsets[row] < 0 ? zeros_ : offsets[row] * problem_.out_channels;
    }
    return number;
  }

  void Sum(const Phase& phase, const Block& block, Index group, IndexRange columns,
           simd::Rows<float> sums) const {
    Index taps = 1;
    for (const HostPhaseAxis& axis : phase) taps *= std::ssize(axis.taps);
    if (taps == 0) std::fill_n(sums.data, block.rows * sums.pitch, 0.0F);
    const Index one_run[] = {0};
    Offsets offsets;
    simd::Output output{.result = sums};
    for (Index index = 0; index < taps; ++index, output.residual = {sums.data, sums.pitch}) {
      const Index tap = LocateSources(phase, block, index, offsets);
      filters_.Multiply({.a = FloatsOf(dy_) + group * filters_.inputs(),
                         .row_offsets = offsets.data(),
                         .rows = block.rows,
                         .run_offsets = one_run,
                         .run_length = filters_.inputs()},
                        group, columns, output, (TapsOf(problem_) - 1 - tap) * filters_.inputs());
    }
  }

  /// Stores the sums a run of evenly spaced pixels at a time.
  void Scatter(const Block& block, Index channel, simd::Rows<float> sums) const {
    const Index step = problem_.axes.empty() ? 1 : problem_.axes.back().stride;
    for (Index first = 0, last = 1; first < block.rows; first = last++) {
      while (last < block.rows && block.pixels[last] == block.pixels[last - 1] + step) ++last;
      simd::Output output = output_.From(block.pixels[first], channel);
      output.result.pitch *= step;
      output.residual.pitch *= step;
      simd::ActiveKernels().finish({sums[first], sums.pitch}, last - first, sums.pitch, output);
    }
  }

  const ConvProblem& problem_;
  PackedFilters filters_;
  /// A copy, with a pixel of zeros after the last for the taps that miss.
  Tensor dy_;
  Index zeros_;
  simd::Output output_;
  Index threads_;
  Tensor sums_;
  std::vector<Index> outputs_;
};

class HostPhasesAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_phases"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (call.direction != ConvDirection::kDataGradient) return "not a data gradient";
    return std::nullopt;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    PhasesRun(ctx, call).Run();
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& HostPhases() {
  static const HostPhasesAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
