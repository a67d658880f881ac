// What a launch is made of: a kernel's name and signature, its specialisation, a grid, arguments.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "caffe/base/data_type.hpp"
#include "caffe/base/shape.hpp"

namespace caffe {

class Memory;

/// Both strings must last as long as the process: a device keeps its kernels under them.
struct KernelName {
  std::string_view file;  ///< Relative to src/caffe, such as "ops/pool/pool.cl".
  std::string_view name;
};

/// A kernel and its parameter types; declare each once, as a constant:
///
///     constexpr Kernel<Index, Real, In, Out> kScale{"ops/math/scale.cl", "scale"};
///
/// | here                | in the kernel                                                  |
/// |---------------------|----------------------------------------------------------------|
/// | `Index`             | `index_t`                                                      |
/// | `Real`              | `real`                                                         |
/// | `In`, `Out`         | `global [const] T* x, index_t x_offset`                        |
/// | `Gapped`            | the same, then `index_t x_gap`                                 |
/// | `Fault`             | `global int* faults, int site`                                 |
/// | `Plain<T>`          | a value with T's bytes: a scalar, or a struct of 32-bit fields |
/// | `Live<T>`           | the same, from where the host has it at the time               |
/// | a type of your own  | whatever its `Bind(Arguments&) const` adds                     |
template <typename... Parameters>
struct Kernel : KernelName {
  constexpr Kernel(std::string_view file, std::string_view name) : KernelName{file, name} {}
};

/// The compile-time settings of a program. Each distinct one is a build, so it holds choices
/// (a tile, a vector width, a filter size) and never a batch or image size.
class Specialization {
 public:
  /// `type` becomes `store_t`, and decides `real`.
  explicit Specialization(DataType type) : type_(type) {}

  Specialization& Define(std::string_view macro, Index value);
  /// Defines `macro` as one of the prelude's TYPE_ constants.
  Specialization& Define(std::string_view macro, DataType type) {
    return Define(macro, static_cast<Index>(type));
  }

  /// Has the program include `text` in place of `file`, which must last as long as the process.
  Specialization& Replace(std::string_view file, std::string text) {
    replaced_file_ = file;
    replacement_ = std::move(text);
    return *this;
  }

  DataType type() const { return type_; }
  /// The definitions, as compiler options.
  const std::string& options() const { return options_; }
  std::string_view replaced_file() const { return replaced_file_; }
  const std::string& replacement() const { return replacement_; }
  /// Equal for equal programs.
  std::string ProgramKey(std::string_view file) const;

 private:
  DataType type_;
  std::string options_;
  std::string_view replaced_file_;
  std::string replacement_;
};

/// The work-items of a launch. A grid without items launches nothing.
struct Grid {
  /// At least `count` items in groups of a size that suits the device; kernels ignore the excess.
  static Grid Items(Index count) { return {{count, 1, 1}, {0, 0, 0}}; }
  /// `groups` work-groups of `size` items.
  static Grid Groups(Index groups, Index size) { return Groups({groups, 1, 1}, {size, 1, 1}); }
  static Grid Groups(std::array<Index, 3> groups, std::array<Index, 3> size) {
    return {{groups[0] * size[0], groups[1] * size[1], groups[2] * size[2]}, size};
  }

  std::array<Index, 3> items;
  std::array<Index, 3> group;
};

/// The arguments of one launch, in order.
class Arguments {
 public:
  enum class Kind {
    kValue,
    kLiveValue,  ///< One that is read anew on each replay of the launch.
    kReadBuffer,
    kWrittenBuffer,  ///< Which may be read too.
    kFaultBuffer,
  };

  struct Entry {
    Kind kind;
    /// Null for a value, and for a null pointer.
    const Memory* buffer = nullptr;
    size_t offset = 0;
    size_t size = 0;
    const void* live = nullptr;
  };

  explicit Arguments(DataType type);

  void AddBuffer(const Memory* buffer, bool is_written = true) {
    entries_.push_back({is_written ? Kind::kWrittenBuffer : Kind::kReadBuffer, buffer});
  }
  void AddFaultBuffer(const Memory* buffer) { entries_.push_back({Kind::kFaultBuffer, buffer}); }
  void AddLive(const void* value, size_t size) {
    entries_.push_back({.kind = Kind::kLiveValue, .size = size, .live = value});
  }
  /// Throws DeviceError if `value` does not fit `index_t`.
  void AddIndex(Index value);
  void AddReal(double value);
  template <typename T>
  void AddPlain(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    AddBytes(std::as_bytes(std::span(&value, 1)));
  }

  /// Makes one struct of the values from entry `first` on, which must need no padding. A driver's
  /// launch takes longer with each argument.
  void JoinValues(size_t first);

  /// An argument may bring code along: see Specialization::Replace.
  void Replace(std::string_view file, std::string text) {
    replacement_.emplace(file, std::move(text));
  }
  const auto& replacement() const { return replacement_; }

  std::span<const Entry> entries() const { return entries_; }
  std::span<Entry> entries() { return entries_; }
  /// Empty for a buffer.
  std::span<const std::byte> BytesOf(const Entry& entry) const {
    const auto* const live = static_cast<const std::byte*>(entry.live);
    return {live != nullptr ? live : bytes_.data() + entry.offset, entry.size};
  }

 private:
  void AddBytes(std::span<const std::byte> value);

  DataType real_type_;
  std::vector<Entry> entries_;
  std::vector<std::byte> bytes_;
  std::optional<std::pair<std::string_view, std::string>> replacement_;
};

/// A scalar that reaches the kernel as `real`: float or double, as the specialisation says.
struct Real {
  Real(double value) : value(value) {}  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const { arguments.AddReal(value); }
  double value;
};

/// A value that reaches the kernel byte for byte.
template <typename T>
struct Plain {
  Plain(const T& value) : value(value) {}  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const { arguments.AddPlain(value); }
  T value;
};

/// A value that changes from one pass to the next, and that outlives any recording of the launch.
template <typename T>
struct Live {
  void Bind(Arguments& arguments) const { arguments.AddLive(value, sizeof(T)); }
  const T* value;
};

/// A divisor that kernels divide by with one multiplication: `divisor_t` and `divide()`.
/// Exact for dividends in [0, 2^31).
struct Divisor {
  Divisor() : Divisor(1) {}
  Divisor(Index divisor);  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const { arguments.AddPlain(*this); }
  std::int32_t value;
  std::uint32_t multiplier;
  std::uint32_t shift;
};

}  // namespace caffe
