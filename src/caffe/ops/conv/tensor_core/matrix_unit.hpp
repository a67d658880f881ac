// What the algorithms for matrix units share.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops::tensor_core {

/// The UNIT_ constants of operands.clh.
enum class MatrixUnit { kEmulated, kMmaSync, kWgmma };

std::string_view NameOf(MatrixUnit unit);

/// Devices without a real unit have the emulated one.
bool HasUnit(const DeviceInfo& device, MatrixUnit unit);

/// The defines that select the unit.
Specialization SpecializeForUnit(MatrixUnit unit, DataType type);

/// Why no kernel for matrix units takes the call, on any device.
std::optional<std::string> WhyNotOnMatrixUnits(const ConvCall& call);

/// The vectors in which rows of `columns` of the call's result can be stored, with their epilogue.
Index ResultWidth(const ConvCall& call, Index columns);

/// For sizes that a refusal has bounded.
inline int AsInt(Index value) { return static_cast<int>(value); }

/// The time of two things that overlap, if not perfectly.
inline double Overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

/// All of a call that the ranking of kernels may depend on.
std::vector<Index> SignatureOf(const Context& ctx, const ConvCall& call);

/// What `choose()` gave the first time that this thread met a call of that signature: ranking costs
/// more than a launch. It must not ask what the driver builds, which a recording only assumes. The
/// result lasts until the next call.
template <typename Choose>
const auto& RememberedChoice(const Context& ctx, const ConvCall& call, const Choose& choose) {
  constexpr size_t kMostRemembered = 1024;
  thread_local std::map<std::vector<Index>, decltype(choose())> choices;
  std::vector<Index> signature = SignatureOf(ctx, call);
  if (const auto known = choices.find(signature); known != choices.end()) return known->second;
  if (choices.size() >= kMostRemembered) choices.clear();
  return choices.emplace(std::move(signature), choose()).first->second;
}

}  // namespace caffe::ops::tensor_core
