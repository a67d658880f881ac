// The ops of int8.hpp on an OpenCL device.
#pragma once

#include <optional>
#include <string>

#include "caffe/ops/int8/int8.hpp"

namespace caffe::ops::int8::device {

void Convert(Context& ctx, const Tensor& x, const Quantization& from, const Output& output);
/// Has two axes.
void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Quantization& from,
          const Output& output);
void CopyChannels(Context& ctx, const Tensor& part, const Tensor& whole, Index first);
void ConvolveDepthwise(Context& ctx, const ProductCall& call);

/// What multiplies: the UNIT_ constants of tile.clh.
enum class Unit {
  kPortable,
  kDp4a,
  kKhronosDot,
  kArmDot,
  kAmdDot,
  kMmaSync,
  kWmmaGfx11,
  kWmmaGfx12,
  kMfma,
  kDpas8,
  kDpas16,
  /// Hopper's, which has a kernel of its own.
  kWgmma,
};

/// One build of product.cl, or for kWgmma of tma_product.cl.
struct Variant {
  Unit unit = Unit::kPortable;
  Index tile_pixels = 64;
  /// 128 needs groups of a multiple of so many filters.
  Index tile_filters = 64;
  Index threads = 64;
  Index stages = 2;
  /// For kWgmma: the bytes of a source pixel in one step.
  Index step_bytes = 128;
  /// In plain OpenCL C, and slow: it lets any device test everything around the instruction.
  bool is_emulated = false;

  /// "mma 128x64".
  std::string name() const;
  Specialization specialization() const;
};

/// The unit with its usual tile.
Variant VariantOf(Unit unit);
/// The fastest tile of kWgmma, real or emulated, if that unit takes the call.
std::optional<Variant> TmaVariantFor(const DeviceInfo& device, const ProductCall& call);
/// The fastest that has passed its proof on the device, or else the portable one.
Variant ChooseVariant(const Context& ctx, const ProductCall& call);
/// Runs a small problem. Says how the result differs from the reference's, if it does.
std::optional<std::string> Disprove(Device& device, const Variant& variant);

/// For every variant alike.
std::vector<std::byte> PackFilters(const Problem& problem, std::span<const std::int8_t> bytes);
/// For a problem that is not depthwise.
void Multiply(Context& ctx, const Variant& variant, const ProductCall& call);
void MultiplyByTma(Context& ctx, const Variant& variant, const ProductCall& call);
/// Why the variant cannot be built or launched, if it cannot.
std::optional<std::string> Refusal(Device& device, const Variant& variant);
std::optional<std::string> TmaRefusal(Device& device, const Variant& variant);

}  // namespace caffe::ops::int8::device
