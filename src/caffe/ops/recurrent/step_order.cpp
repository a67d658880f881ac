#include "caffe/ops/recurrent/step_order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "caffe/ops/recurrent/cell.hpp"

namespace caffe::ops {
namespace {

/// Kernels receive ORDER_PARAMETERS.
struct StepOrderArgument {
  void Bind(Arguments& arguments) const {
    arguments.AddIndex(order.steps);
    Divisor(order.streams).Bind(arguments);
    In(order.lengths).Bind(arguments);
  }
  const StepOrder& order;
};

constexpr std::string_view kStepOrderFile = "ops/recurrent/step_order.cl";
constexpr Kernel<Index, StepOrderArgument, Fault, Out> kMarkSteps{kStepOrderFile, "mark_steps"};
constexpr Kernel<Index, StepOrderArgument, Index, Divisor, In, Index, Index, Out, Index, Index>
    kReorderSteps{kStepOrderFile, "reorder_steps"};
constexpr Kernel<Index, StepOrderArgument, Index, Divisor, Out, Out> kMoveLastSteps{
    kStepOrderFile, "move_last_steps"};

Specialization SpecializeStepOrder(DataType type, Index width = 1) {
  return Specialization(type).Define("WIDTH", width);
}

Index StrideOfRows(const Tensor& rows) { return rows.shape().rank() > 1 ? HiddenSize(rows) : 0; }

/// Within bounds, whatever MarkSteps has raised.
template <typename T>
Index LengthOfSequence(const StepOrder& order, Index stream) {
  if (!order.lengths) return order.steps;
  const T length = order.lengths.host<const T>()[stream];
  return length > 0 ? static_cast<Index>(std::min(length, static_cast<T>(order.steps))) : 0;
}

void MoveLastSteps(Context& ctx, const StepOrder& order, bool adds, const Tensor& steps,
                   const Tensor& last) {
  const Index count = last.count();
  if (count == 0) return;
  const Index width = count / order.streams;
  if (!ctx.on_host()) {
    return ctx.Launch(kMoveLastSteps, SpecializeStepOrder(steps.type()), Grid::Items(count), count,
                      {order}, adds ? 1 : 0, width, steps, last);
  }
  WithRealType(last.type(), [&]<typename T>(T) {
    const auto rows = steps.host<T>();
    const auto states = last.host<T>();
    for (Index stream = 0; stream < order.streams; ++stream) {
      const Index length = LengthOfSequence<T>(order, stream);
      for (Index i = stream * width; i < (stream + 1) * width; ++i) {
        if (!adds) states[i] = length > 0 ? rows[(length - 1) * count + i] : 0;
        if (adds && length > 0) rows[(length - 1) * count + i] += states[i];
      }
    }
  });
}

}  // namespace

void MarkSteps(Context& ctx, const StepOrder& order, const Tensor& cont) {
  if (cont.count() == 0) return;
  const Fault wrong_length =
      ctx.DeclareFault("the length {} is not a whole number from 0 to the number of steps");
  if (!ctx.on_host()) {
    return ctx.Launch(kMarkSteps, SpecializeStepOrder(cont.type()), Grid::Items(cont.count()),
                      cont.count(), {order}, wrong_length, cont);
  }
  WithRealType(cont.type(), [&]<typename T>(T) {
    const auto given = order.lengths.host<const T>();
    const auto marks = cont.host<T>();
    for (Index stream = 0; stream < order.streams; ++stream) {
      const Index length = LengthOfSequence<T>(order, stream);
      if (!given.empty() && given[stream] != static_cast<T>(length))
        wrong_length.Raise(given[stream]);
      for (Index t = 0; t < order.steps; ++t)
        marks[t * order.streams + stream] = t < length ? 1 : 0;
    }
  });
}

void ReorderSteps(Context& ctx, const StepOrder& order, Index width, const Columns& from,
                  const Columns& to) {
  const Index rows = order.steps * order.streams;
  if (rows == 0) return;
  const Index from_stride = StrideOfRows(from.rows);
  const Index to_stride = StrideOfRows(to.rows);
  if (!ctx.on_host()) {
    Index run = width;
    for (const Index step : {from.first, from_stride, to.first, to_stride})
      run = std::gcd(run, step);
    const Index vector = VectorWidth(run, {from.rows, to.rows});
    const Index count = rows * width / vector;
    return ctx.Launch(kReorderSteps, SpecializeStepOrder(to.rows.type(), vector),
                      Grid::Items(count), count, {order}, order.is_reversed ? 1 : 0, width / vector,
                      from.rows, from.first, from_stride, to.rows, to.first, to_stride);
  }
  WithRealType(to.rows.type(), [&]<typename T>(T) {
    const T* const in = from.rows.host<const T>().data() + from.first;
    T* const out = to.rows.host<T>().data() + to.first;
    for (Index row = 0; row < rows; ++row) {
      const Index t = row / order.streams;
      const Index stream = row % order.streams;
      const Index length = LengthOfSequence<T>(order, stream);
      const Index source = order.is_reversed ? (length - 1 - t) * order.streams + stream : row;
      if (t < length) {
        std::copy_n(in + source * from_stride, width, out + row * to_stride);
      } else {
        std::fill_n(out + row * to_stride, width, 0);
      }
    }
  });
}

void TakeLastSteps(Context& ctx, const StepOrder& order, const Tensor& steps, const Tensor& last) {
  MoveLastSteps(ctx, order, /*adds=*/false, steps, last);
}

void AddToLastSteps(Context& ctx, const StepOrder& order, const Tensor& last, const Tensor& steps) {
  MoveLastSteps(ctx, order, /*adds=*/true, steps, last);
}

}  // namespace caffe::ops
