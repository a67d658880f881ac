// Matrix products on Intel's AMX, of bytes or of bfloat16. The second also run on AVX-512 BF16.
//
// Both multiply *words* of 32 bits and add up the products of their elements. The unit reads
// matrices whose rows are evenly spaced, so a convolution's windows are first gathered into such.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "caffe/base/shape.hpp"

namespace caffe::ops::amx {

/// A tile register holds this many lines.
inline constexpr Index kTileLines = 16;
inline constexpr Index kLineBytes = 64;
inline constexpr Index kLineWords = 16;

/// Each window is runs of `run_length` elements, at the distances `runs` from its start.
template <typename T>
struct Windows {
  const T* image;
  std::span<const Index> starts;
  std::span<const Index> runs;
  Index run_length;
};

/// A row of `lines` for each window, which zeros fill up.
struct Gathered {
  std::byte* first;
  Index rows;
  Index lines;

  /// An odd number of lines, so that the rows fall into different sets of the cache.
  Index pitch() const { return (lines | 1) * kLineBytes; }
  /// The memory that it needs.
  Index bytes() const { return RoundUp(rows, kTileLines) * pitch() + kLineBytes; }
};

struct Product {
  Gathered windows;
  /// For each word of a window's lines, a word for each of Unit::panel filters. The next panel
  /// should follow, as that memory is fetched.
  const std::byte* panel;
  /// Null for zeros, as it is with bfloat16.
  const std::byte* initial_sums;
  /// Gets a row of words for each window, and more up to a multiple of kTileLines.
  void* sums;
  /// In words.
  Index sums_pitch;
};

struct Unit {
  Index panel;

  void (*gather_bytes)(const Windows<std::byte>& windows, const Gathered& to);
  /// Rounds to the nearest bfloat16, ties going to even, and takes subnormal numbers for 0.
  void (*gather_floats)(const Windows<float>& windows, const Gathered& to);

  /// These two need a Hold. Unsigned windows and signed filters give integers.
  void (*multiply_bytes)(const Product& product);
  /// Sums in float.
  void (*multiply_bf16)(const Product& product);

  void (*configure)();
  void (*release)();
};

/// Has the calling thread's tile registers set up for as long as it lives. They do not nest.
class Hold {
 public:
  explicit Hold(const Unit& unit) : unit_(unit) { unit_.configure(); }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { unit_.release(); }

 private:
  const Unit& unit_;
};

/// Null unless MayUseAmx().
const Unit* ProcessorUnit();
/// Takes no bytes. Null unless HasAvx512Bf16().
const Unit* VectorUnit();

}  // namespace caffe::ops::amx
