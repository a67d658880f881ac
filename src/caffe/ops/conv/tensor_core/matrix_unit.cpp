#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"

#include <climits>

#include "caffe/ops/conv/tuning/task.hpp"
#include "caffe/runtime/hidden_ptx.hpp"

namespace caffe::ops::tensor_core {

std::string_view NameOf(MatrixUnit unit) {
  constexpr std::string_view kNames[] = {"emulated", "mma", "wgmma"};
  return kNames[static_cast<int>(unit)];
}

bool HasUnit(const DeviceInfo& device, MatrixUnit unit) {
  if (unit == MatrixUnit::kWgmma) return device.ptx_arch == 90;
  return (device.ptx_arch >= 80) == (unit == MatrixUnit::kMmaSync);
}

Specialization SpecializeForUnit(MatrixUnit unit, DataType type) {
  Specialization specialization(type);
  specialization.Define("UNIT", static_cast<Index>(unit));
  if (unit == MatrixUnit::kWgmma) specialization.Define(kHidesPtx, 1);
  return specialization;
}

std::optional<std::string> WhyNotOnMatrixUnits(const ConvCall& call) {
  // The kernels split a tap's number into its coordinates with 20 bits of precision.
  constexpr Index kMostTaps = 1024;
  if (call.first.type() == DataType::kDouble) return "matrix units are not used for double";
  if (call.problem.axes.size() > 3) return "it has more than three spatial axes";
  if (call.problem.weight_shape().count(2) > kMostTaps) return "the filter has too many taps";
  if (call.problem.groups > USHRT_MAX) return "it has too many groups";
  if (call.direction == ConvDirection::kDataGradient) return WhyNotByPhases(call.problem);
  return std::nullopt;
}

Index ResultWidth(const ConvCall& call, Index columns) {
  const Epilogue& epilogue = call.epilogue;
  return VectorWidth(columns, {call.result, epilogue.residual, epilogue.scale, epilogue.shift});
}

std::vector<Index> SignatureOf(const Context& ctx, const ConvCall& call) {
  const ConvProblem& problem = call.problem;
  std::vector<Index> signature{ctx.device_info().number,
                               static_cast<Index>(ctx.precision()),
                               static_cast<Index>(call.first.type()),
                               static_cast<Index>(call.direction),
                               call.first.offset() % ConvUse::kFullAlignment,
                               call.second.offset() % ConvUse::kFullAlignment,
                               call.epilogue.residual ? 1 : 0,
                               call.epilogue.moments != nullptr ? 1 : 0,
                               problem.batch,
                               problem.in_channels,
                               problem.out_channels,
                               problem.groups};
  for (const auto& [input, kernel, stride, pad, dilation] : problem.axes) {
    signature.insert(signature.end(), {input, kernel, stride, pad, dilation});
  }
  return signature;
}

}  // namespace caffe::ops::tensor_core
