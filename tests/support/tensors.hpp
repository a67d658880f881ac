// Makes and compares tensors wherever they lie.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <span>
#include <vector>

#include "caffe/core/context.hpp"

namespace caffe::testing {

using Values = std::vector<double>;

/// Uniform in [low, high), with eight significant bits, so that every data type holds them exactly.
Values RandomValues(Index count, std::uint64_t seed, double low = -1, double high = 1);

/// A tensor where `ctx` runs, from values in row-major order.
Tensor MakeTensor(const Context& ctx, const Shape& shape, Format format,
                  std::span<const double> values);
/// A tensor full of NaN, so that an element left unwritten fails any comparison.
Tensor PoisonedTensor(const Context& ctx, const Shape& shape, Format format);
/// In row-major order.
Values ValuesOf(const Tensor& tensor);

/// The error that one rounding to `type`, after sums of moderate length in `real`, stays within.
double ToleranceFor(DataType type);

/// Whether max |actual - expected| <= tolerance * max |expected|. NaN and infinity fail.
::testing::AssertionResult AllClose(std::span<const double> actual,
                                    std::span<const double> expected, double tolerance);

}  // namespace caffe::testing
