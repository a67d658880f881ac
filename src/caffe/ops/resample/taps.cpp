#include "caffe/ops/resample/taps.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/core/parallel.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Divisor, Divisor, Divisor, Index, Index, In, In, In, Out> kApplyTaps{
    "ops/resample/taps.cl", "apply_taps"};

template <typename T, typename Visit>
void ForEachTapOf(const T* table, Index output, const Visit& visit) {
  const auto end = static_cast<Index>(table[output + 1]);
  for (auto tap = static_cast<Index>(table[output]); tap < end; tap += 2) {
    visit(static_cast<Index>(table[tap]), table[tap + 1]);
  }
}

template <typename T>
void ApplyTapsOnHost(const T* row_table, const T* column_table, const Tensor& x, const Tensor& y) {
  const Index rows = y.shape()[1];
  const Index columns = y.shape()[2];
  const Index inner = y.shape()[3];
  const Index pitch = x.shape().count(2);
  ForEachRange(y.shape()[0] * rows, columns * inner, [&](IndexRange lines) {
    for (Index line = lines.first; line < lines.last; ++line) {
      const T* const image = x.host<const T>().data() + line / rows * x.shape()[1] * pitch;
      T* const result = y.host<T>().data() + line * columns * inner;
      std::fill_n(result, columns * inner, T{0});
      ForEachTapOf(row_table, line % rows, [&](Index row, T row_weight) {
        for (Index output = 0; output < columns; ++output) {
          T* const sums = result + output * inner;
          ForEachTapOf(column_table, output, [&](Index column, T weight) {
            const T* const values = image + row * pitch + column * inner;
            const T factor = row_weight * weight;
            for (Index i = 0; i < inner; ++i) sums[i] += factor * values[i];
          });
        }
      });
    }
  });
}

/// Mixes whole rows first, and then the pixels of that one row.
void ApplyTapsInVectors(const Context& ctx, const float* row_table, const float* column_table,
                        const Tensor& x, const Tensor& y) {
  const simd::Kernels& kernels = simd::ActiveKernels();
  const Index rows = y.shape()[1];
  const Index columns = y.shape()[2];
  const Index inner = y.shape()[3];
  const Index pitch = x.shape().count(2);
  const Index threads = ThreadsFor(y.count() / 2);
  const Tensor mixed = ctx.Allocate({threads, pitch}, DataType::kFloat);
  ForEachPart(threads, [&](Index thread) {
    float* const row = mixed.host<float>().data() + thread * pitch;
    const IndexRange lines = IndexRange{0, y.shape()[0] * rows}.Part(thread, threads);
    for (Index line = lines.first; line < lines.last; ++line) {
      const float* const image = x.host<const float>().data() + line / rows * x.shape()[1] * pitch;
      kernels.resample(row_table, line % rows, line % rows + 1, pitch, image, row);
      kernels.resample(column_table, 0, columns, inner, row,
                       y.host<float>().data() + line * columns * inner);
    }
  });
}

}  // namespace

AxisTaps AxisTaps::Transposed() const {
  AxisTaps transposed{std::ssize(outputs), std::vector<std::vector<Tap>>(inputs)};
  for (Index output = 0; output < std::ssize(outputs); ++output) {
    for (const Tap& tap : outputs[output]) {
      transposed.outputs[tap.input].push_back({output, tap.weight});
    }
  }
  return transposed;
}

std::vector<double> AxisTaps::Table() const {
  constexpr Index kLargestInFloat = Index{1} << 24;
  std::vector<double> table(outputs.size() + 1);
  for (size_t output = 0; output < outputs.size(); ++output) {
    table[output] = static_cast<double>(table.size());
    for (const Tap& tap : outputs[output]) {
      table.insert(table.end(), {static_cast<double>(tap.input), tap.weight});
    }
  }
  table[outputs.size()] = static_cast<double>(table.size());
  if (std::max(std::ssize(table), inputs) > kLargestInFloat) {
    throw ConfigError("an axis of {} entries is too long to resample to {}", inputs,
                      outputs.size());
  }
  return table;
}

void ApplyTaps(Context& ctx, const Tensor& row_table, const Tensor& column_table, const Tensor& x,
               const Tensor& y) {
  if (y.count() == 0) return;
  if (ctx.fast_host) {
    return ApplyTapsInVectors(ctx, row_table.host<const float>().data(),
                              column_table.host<const float>().data(), x, y);
  }
  if (ctx.on_host()) {
    return WithRealType(y.type(), [&]<typename T>(T) {
      ApplyTapsOnHost(row_table.host<const T>().data(), column_table.host<const T>().data(), x, y);
    });
  }
  const Shape& shape = y.shape();
  const Index width = VectorWidth(shape[3], {y, x});
  const Index vectors = y.count() / width;
  ctx.Launch(kApplyTaps, Specialization(y.type()).Define("WIDTH", width), Grid::Items(vectors),
             vectors, shape[1], shape[2], shape[3], x.shape()[1], x.shape()[2], row_table,
             column_table, x, y);
}

}  // namespace caffe::ops
