// What the kernels that are built on fragments.clh share on the host.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "caffe/core/context.hpp"
#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"

namespace caffe::ops {

/// Whether the device has a unit that those kernels run on, for operands of this type.
bool HasWarpUnit(const Context& ctx, DataType type);

/// Makes operands for one program, and compares its results with the portable kernel's.
class WarpTrial {
 public:
  WarpTrial(Device& device, DataType type) : ctx_(&device, DataType::kFloat), type_(type) {}

  Context& ctx() { return ctx_; }
  /// Other values in (-1, 1) each time.
  Tensor Random(const Shape& shape, std::optional<DataType> type = {});
  /// Of NaNs, so that an element which is left out is wrong.
  Tensor Blank(const Shape& shape, std::optional<DataType> type = {}) const;
  void Compare(std::string_view name, const Tensor& found, const Tensor& expected);
  /// The first comparison that failed.
  const std::optional<std::string>& failure() const { return failure_; }

 private:
  Context ctx_;
  DataType type_;
  std::uint32_t draws_ = 0;
  std::optional<std::string> failure_;
};

/// Whether `trial` has found the programs that `variant` names right on this device and driver: see
/// UnitProofs. It may run later, on another thread.
bool IsProvedOnWarpUnit(const Context& ctx, std::string path, DataType type,
                        std::string_view variant, std::function<void(WarpTrial&)> trial);

}  // namespace caffe::ops
