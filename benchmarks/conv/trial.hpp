// Runs convolutions on random operands, times them, and checks samples of their results.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "conv/workload.hpp"

namespace caffe::benchmarks {

/// Device memory that every trial takes its operands from.
class OperandPool {
 public:
  OperandPool(const Context& ctx, std::span<const ConvWork> all);

  /// Element `index` of operand 0 or 1, which every data type holds exactly.
  double value(int operand, Index index) const;
  Tensor operand(int operand, const Shape& shape) const;
  /// Weight gradients are `real`; other results are in the activations' type.
  Tensor result(ops::ConvDirection direction, const Shape& shape) const;

 private:
  std::vector<float> pattern_;
  std::array<Tensor, 2> operands_;
  Tensor activations_;
  Tensor weights_;
};

/// One way to run a trial, and what came of it.
struct Candidate {
  const ops::ConvAlgorithm* algorithm = nullptr;
  ops::ConvVariant variant;
  std::string label;    ///< What the algorithm noted of itself.
  std::string failure;  ///< Why it did not run.
  double seconds = 0;   ///< The least, over the runs, of the time spent in kernels.
  std::vector<std::pair<std::string, double>> kernels;  ///< That run's kernels and their seconds.
  double error = 0;  ///< The largest among the samples, over the largest sample.
};

class ConvTrial {
 public:
  /// The first candidate is what the library would choose. With `sweep`, every variant of every
  /// algorithm whose name contains `algorithms` follows.
  ConvTrial(const Context& ctx, const ConvWork& work, const OperandPool& pool, bool sweep,
            std::string_view algorithms);

  const ConvWork& work() const { return work_; }
  std::vector<Candidate>& candidates() { return candidates_; }
  const std::vector<Candidate>& candidates() const { return candidates_; }
  /// The traffic of reading each operand once and writing the result.
  Index bytes() const { return first_.bytes() + second_.bytes() + result_.bytes(); }

  /// Runs a candidate once, which builds its programs. Threads may do so at the same time.
  void WarmUp(Candidate& candidate) const;
  /// Candidates far behind the fastest run only once.
  void Time(int repeats);
  void Check();

 private:
  void Run(Context& ctx, const Candidate& candidate) const;
  void TimeOnce(std::span<Candidate* const> contenders) const;
  /// One element of the result, from the definition.
  double Expected(Index position) const;

  Context ctx_;
  ConvWork work_;
  const OperandPool* pool_;
  Tensor first_;
  Tensor second_;
  Tensor result_;
  std::vector<Candidate> candidates_;
};

}  // namespace caffe::benchmarks
