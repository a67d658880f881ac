// The table of matrix units that a wave feeds from its own registers. A further one is a row here,
// and a file beside wmma.clh. NVIDIA's from Ampere on have kernels of their own, in tensor_core/.
#pragma once

#include <span>
#include <string_view>

#include "caffe/core/context.hpp"
#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops::matrix_unit {

/// The UNIT_ constants of operand.clh.
enum class Instruction {
  kWmma11,
  kWmma12,
  kMfma,
  kDpas8,
  kDpas16,
  kTuring,
  kDot,
  kPacked,
  kBroadcast
};

/// A work-group's share of the result, and how its waves divide that.
struct UnitTile {
  Index rows;
  Index columns;
  Index waves_down;
  Index waves_across;
};

struct Unit {
  /// A core's peak rate with the unit over that of its plain fp32, from the vendor's figures. It is
  /// 0 for a type that the unit does not take.
  struct Speedups {
    double fp16;
    double bf16;
    double fp32;
  };

  std::string_view name;
  Instruction instruction;
  Index wave;  ///< The work-items that issue an instruction together.
  Speedups speedups;
  std::span<const UnitTile> tiles;
  bool (*is_in)(const DeviceInfo& device);

  double SpeedupFor(DataType type) const;
  bool is_dpas() const {
    return instruction == Instruction::kDpas8 || instruction == Instruction::kDpas16;
  }
  /// Whether products are rounded to half before they join a sum in fp32.
  bool rounds_products() const {
    return instruction == Instruction::kPacked || instruction == Instruction::kBroadcast;
  }
  /// A weight gradient is kept in fp32, so its products must be exact.
  bool Takes(ConvDirection direction) const {
    return !rounds_products() || direction != ConvDirection::kWeightGradient;
  }
};

std::span<const Unit> Units();

/// Null if the device has none for that type, or if vendor features are off.
const Unit* UnitOf(const DeviceInfo& device, DataType type);

/// How much faster than plain fp32 the device multiplies because its precision lets it round, on
/// any unit, NVIDIA's tensor cores included. At least 1.
double SpeedupOfRounding(const Context& ctx);

}  // namespace caffe::ops::matrix_unit
