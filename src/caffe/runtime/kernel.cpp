#include "caffe/runtime/kernel.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "caffe/base/error.hpp"

namespace caffe {

Specialization& Specialization::Define(std::string_view macro, Index value) {
  options_.append(" -D").append(macro).append("=").append(std::to_string(value));
  return *this;
}

std::string Specialization::ProgramKey(std::string_view file) const {
  return std::string(file).append(NameOf(type_)).append(options_).append(replacement_);
}

Arguments::Arguments(DataType type) : real_type_(RealTypeOf(type)) {
  entries_.reserve(32);
  bytes_.reserve(256);
}

void Arguments::AddIndex(Index value) {
  using Limits = std::numeric_limits<std::int32_t>;
  if (value < Limits::min() || value > Limits::max()) {
    throw DeviceError("a size of {} exceeds the {} that kernels can index. Use a smaller batch.",
                      value, Limits::max());
  }
  AddPlain(static_cast<std::int32_t>(value));
}

void Arguments::AddReal(double value) {
  WithRealType(real_type_, [&]<typename T>(T) { AddPlain(static_cast<T>(value)); });
}

void Arguments::JoinValues(size_t first) {
  entries_[first].size = bytes_.size() - entries_[first].offset;
  entries_.resize(first + 1);
}

void Arguments::AddBytes(std::span<const std::byte> value) {
  entries_.push_back({Kind::kValue, nullptr, bytes_.size(), value.size()});
  bytes_.insert(bytes_.end(), value.begin(), value.end());
}

// Division by an invariant integer, after Granlund and Montgomery. An empty axis counts as 1.
Divisor::Divisor(Index divisor) : value(static_cast<std::int32_t>(std::max<Index>(divisor, 1))) {
  const auto d = static_cast<std::uint64_t>(value);
  shift = static_cast<std::uint32_t>(std::bit_width(d - 1));
  multiplier = static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - d) << 32) / d + 1);
}

}  // namespace caffe
