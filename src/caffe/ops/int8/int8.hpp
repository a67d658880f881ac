// Inference in integers. Every back end gives the bits of the reference.
//
// Tensors hold bytes (kUint8) or floats, and are channels-last except on the plain host.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/ops/int8/filters.hpp"
#include "caffe/ops/int8/problem.hpp"
#include "caffe/ops/int8/quantization.hpp"
#include "caffe/ops/pool/pool.hpp"

namespace caffe::ops::int8 {

/// Where an op's reals go.
struct Output {
  Epilogue epilogue;
  /// Bytes if the epilogue ends in a rounding, and else floats.
  Tensor y;
  /// If the epilogue adds one.
  Tensor residual = {};
};

/// By element. `x` holds floats, or bytes that `from` explains.
void Convert(Context& ctx, const Tensor& x, const Quantization& from, const Output& output);

/// Whether Convert also takes row-major floats of this shape, which saves their transposition.
bool ConvertsPlanes(const Context& ctx, const Shape& shape);

/// Has one or two axes. A maximum is a byte like those of `x`, and takes no epilogue. An average is
/// the sum of x - zero_point, times the float nearest to scale * (1 / divisor).
void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Quantization& from,
          const Output& output);
/// The most inputs that such an average may divide by.
inline constexpr Index kLargestAverage = Index{1} << 22;

/// Puts bytes side by side along the channels. Not for the plain host.
void JoinChannels(Context& ctx, std::span<const Tensor> parts, const Tensor& whole);

/// Each real is fma(sum, factors[filter], offsets[filter]).
struct ProductCall {
  Problem problem;
  Tensor x;
  /// What PackFilters gave, where the call runs, from a multiple of kPackingAlignment on.
  Tensor packed;
  Tensor factors;
  Tensor offsets;
  Output output;
};
inline constexpr Index kPackingAlignment = 64;

void Convolve(Context& ctx, const ProductCall& call);

/// Filters::bytes in the form that Convolve takes.
std::vector<std::byte> PackFilters(const Context& ctx, const Problem& problem,
                                   std::span<const std::int8_t> bytes);
/// The same filters are packed alike for problems with equal keys.
std::string PackingKey(const Context& ctx, const Problem& problem);

namespace reference {
void Convert(const Tensor& x, const Quantization& from, const Output& output);
void Pool(const PoolProblem& problem, const Tensor& x, const Quantization& from,
          const Output& output);
void Convolve(const ProductCall& call);
}  // namespace reference

}  // namespace caffe::ops::int8
