#pragma once

#include <cstdint>
#include <vector>

#include "caffe/core/array.hpp"
#include "caffe/core/cell.hpp"

namespace caffe::graph {

/// Where a value is while a program runs.
struct Slot {
  Shape shape;
  /// If set, the value is read from this array, or added to `keep` times what it has.
  Array* array = nullptr;
  double keep = 1;
  Cell cell = {};
  /// If set, the value is best written into that one, from this channel on.
  Slot* whole = nullptr;
  Index first_channel = 0;
  /// If so, nothing is lost by rounding it to the activation type.
  bool feeds_only_products = false;
  /// If so, it stays from one run to the next.
  bool is_hoisted = false;
  /// If so, nothing else in the program touches `array`, and its step may finish late.
  bool is_final_result = false;
};

/// A result that adds to `keep` times the old contents of `tensor`. For 0 those are undefined.
struct Target {
  Tensor tensor;
  double keep = 0;
};

/// The inputs and the results of one step. An input comes in the format that the op asks for, so
/// neighbours that agree pay nothing.
class Operands {
 public:
  struct Input {
    Slot* slot;
    bool is_last_use;
  };

  /// A result that nothing needs has no slot.
  Operands(const Context& ctx, const std::vector<Input>& inputs, const std::vector<Slot*>& results)
      : ctx_(ctx), inputs_(inputs), results_(results) {}

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const Shape& shape(int input) const { return inputs_[input].slot->shape; }
  /// The format that is free to read.
  Format format(int input) const;
  /// The format in which to work on some inputs together: channels-last if any of them is, and the
  /// narrowest of their types. The ops that leave such formats are the ones that want them.
  Format CommonFormat(const std::vector<int>& inputs) const;
  /// Array::version if the input is an array's, else 0.
  std::uint64_t version(int input) const;

  Tensor Read(int input, Format format) const;
  /// Like Read, but the tensor may be a run of channels.
  Tensor View(int input, Format format) const;
  /// Exactly what the step that computed the input gave to Set.
  Tensor Take(int input) const;
  /// Whether a result may replace `tensor`, which Read or View gave for the input.
  bool CanOverwrite(int input, const Tensor& tensor) const;

  bool wants(int result) const {
    return result < std::ssize(results_) && results_[result] != nullptr;
  }
  const Slot& result(int index) const { return *results_[index]; }
  /// Memory for a result. It may be a run of channels if the result's slot has a `whole`.
  Tensor Allocate(int result, Format format) const;
  /// Like Allocate, but for a result that may add to an array.
  Target Accumulate(int result, Format format) const;
  /// Gives a result a tensor that exists. Does nothing if the result is not wanted.
  void Set(int result, const Tensor& tensor) const;

 private:
  const Context& ctx_;
  const std::vector<Input>& inputs_;
  const std::vector<Slot*>& results_;
};

}  // namespace caffe::graph
