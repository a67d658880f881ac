// A convolution seen as matrix products; geometry.clh is the device's half, and tells how.
#pragma once

#include <array>
#include <cstdint>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// What fits in the 1 KiB of arguments that every device takes.
constexpr int kMaxGemmAxes = 8;

/// `geometry_t`.
struct GemmGeometry {
  /// `axis_t`.
  struct Axis {
    Divisor pixels, taps, fewer_taps, phases;
    std::int32_t extent, pitch, stride, origin, step;
    std::int32_t dilation, size, tap_step, filter_pitch, target_extent, target_pitch;
  };

  Divisor channels;
  Divisor groups;
  Divisor phases;
  std::int32_t pixels, image_pitch, dense_channels, filter_size, target_image_pitch;
  std::array<Axis, kMaxGemmAxes> axes;
};

/// One call as `products` independent matrix products, each of rows x depth by depth x columns.
struct ImplicitGemm {
  /// For a call without a Refusal.
  explicit ImplicitGemm(const ConvCall& call);

  /// Why `call` cannot be seen this way, if it cannot.
  static std::optional<std::string> Refusal(const ConvCall& call);

  /// The definitions that geometry.clh needs. A `general` program also runs the special cases
  /// that would otherwise have faster programs of their own.
  Specialization Specialize(Specialization specialization, bool general) const;
  Specialization Specialize(DataType type, bool general) const {
    return Specialize(Specialization(type), general);
  }

  ConvDirection direction;
  GemmGeometry geometry{};
  Index axes;  ///< None for a pointwise problem; else at least two.
  Index rows;
  Index columns;
  Index depth;  ///< Of the deepest product.
  Index mean_depth;
  Index products;  ///< One for each group and stride phase.
};

/// `OUTPUT_PARAMETERS` of geometry.clh: where a kernel leaves its sums.
class GemmOutput {
 public:
  GemmOutput(const Context& ctx, const ConvCall& call, Index splits);

  /// Whether the kernel itself applies the epilogue.
  bool is_final() const { return !sums_; }
  /// The epilogue's moments, in `parts`, if it wants them and the kernel can sum them; else none.
  Tensor AllocateMoments(const Context& ctx, Index parts) const;
  void Bind(Arguments& arguments) const;
  /// Completes the call, after the launch.
  void Finish(const Context& ctx) const;

 private:
  const ConvCall& call_;
  Index splits_;
  Tensor sums_;
};

}  // namespace caffe::ops
