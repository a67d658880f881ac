// The inner loops in integers, compiled once for each instruction set.
//
// All of them multiply *words* of 32 bits, and add up the products of their elements: four bytes
// where the processor has an instruction for that, and else two numbers of 16 bits. No sum
// saturates. A *panel* is the filters that two vectors hold. Packed, it is a row of initial sums,
// and then for each word of the depth a row of words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "caffe/base/shape.hpp"
#include "caffe/ops/amx/amx.hpp"
#include "caffe/ops/int8/quantization.hpp"

namespace caffe::ops::int8::host {

inline constexpr Index kWordBytes = 4;
inline constexpr Index kWidestPanel = 32;
/// The elements of a transformed tile, which gives 2x2 outputs.
inline constexpr Index kWinogradPoints = 16;

/// Windows of an image, times a panel. Positions are in bytes.
struct Block {
  const std::byte* image;
  /// Where each window starts.
  std::span<const Index> starts;
  /// A window is runs of `run_bytes`, at these distances from its start.
  std::span<const Index> runs;
  Index run_bytes;
  const std::byte* panel;
  /// Gets a row of sums for each window.
  std::int32_t* sums;
};

/// An Output, from some element on.
struct Target {
  Finish finish;
  /// Null unless the epilogue needs them.
  const std::uint8_t* residual;
  std::uint8_t* bytes;
  float* reals;
  /// Whether each real, in steps of the result, is known to fit in 32 bits.
  bool is_bounded = false;
};

/// The filters [first, first + count) of pixels that have `pitch` of them.
struct Columns {
  Index first;
  Index count;
  Index pitch;
  /// From filter 0 on.
  const float* factors;
  const float* offsets;
};

/// One row of an image's channels, for `spread`.
struct ChannelRow {
  /// At most a panel of channels, of `pixels` that lie `pitch` apart.
  const std::uint8_t* first;
  Index channels;
  Index pixels;
  Index pitch;
  /// The pixels of padding before them, and of the whole row.
  Index pad;
  Index width;
  int zero_point;
};

/// Lines of the result of a depthwise convolution, for one panel.
struct Lines {
  /// The filters have 3x3 or 5x5 taps, and go along a row with a stride of 1 or 2.
  Index taps;
  Index stride;
  /// For each line, the rows of the image that it reads. Their pixels lie `pitch` apart, and have a
  /// whole panel from `channel` on.
  std::span<const std::uint8_t* const> rows;
  Index pitch;
  Index channel;
  /// The pixels of padding before a row, those of a row, and those of a line.
  Index pad;
  Index inputs;
  Index outputs;
  int zero_point;
  /// Its words hold two weights of 16 bits. Those of two rows come first, a tap at a time. Then
  /// each even tap of the last row comes with the one before it.
  const std::byte* panel;
  /// Gets a row of sums for each pixel.
  std::int32_t* sums;
};

/// What a word of a window lacks after `gather_small`: these bytes, times 1 or -1.
struct Excess {
  /// In bytes: the window's place in the sums, and the word's in a panel.
  std::uint32_t in_sums;
  std::uint32_t in_panel;
  std::int32_t bytes;
  /// That factor twice, in 16 bits each.
  std::int32_t signs;
};

struct Kernels {
  std::string_view name;
  Index panel;
  /// The elements of a word: 2 or 4.
  Index elements;
  /// Elements of one byte are x - `byte_bias`. Those of two are x - zero_point.
  int byte_bias;

  /// Turns bytes into elements.
  void (*prepare)(const std::uint8_t* from, Index count, int zero_point, std::byte* to);
  void (*multiply)(const Block& block);
  /// For elements of two bytes: the panel's words hold their weights in half the room.
  void (*multiply_narrow)(const Block& block);

  /// Gives each pixel a row of words, one for each channel, with the elements of that pixel and of
  /// the next ones.
  void (*spread)(const ChannelRow& row, std::byte* to);
  /// For such an image: each run is one row of words, and each meets its own filter.
  void (*multiply_channels)(const Block& block);

  /// For elements of two bytes, Winograd's F(2x2, 3x3). Both go by whole panels. The first reads
  /// 4x4 pixels; the second gives four rows of sums for each tile. Points lie `point_pitch` apart.
  void (*transform_tile)(const std::byte* first, Index channels, Index row_bytes, std::byte* to,
                         Index point_pitch);
  void (*untransform_sums)(const std::int32_t* points, Index tiles, Index point_pitch,
                           std::int32_t* sums);

  /// Stores each row of sums at its pixel, unless that is negative.
  void (*finish)(const std::int32_t* sums, std::span<const Index> pixels, const Columns& columns,
                 const Target& target);
  /// Elements [first, last) of `reals`, or if that is null, of `bytes`.
  void (*convert)(const float* reals, const std::uint8_t* bytes, const Quantization& from,
                  Index first, Index last, const Target& target);

  /// The rest is optional. Kernels that have these two multiply exactly only if each pair of bytes
  /// adds up to at most 256. The first gives such bytes for x - `shift`, which is at most 128. It
  /// lists up to two entries for each word, and returns their number.
  Index (*gather_small)(const amx::Windows<std::byte>& windows, int shift, const amx::Gathered& to,
                        Excess* list);
  void (*add_excess)(std::span<const Excess> excess, const std::byte* panel, std::int32_t* sums);
  /// A faster pair, for runs of an even number of words and no shift. A word's pairs and those of
  /// the next word add up to at most 256 together. Gives -1 if the list gets too long to pay.
  Index (*gather_tiny)(const amx::Windows<std::byte>& windows, const amx::Gathered& to,
                       Excess* list);
  void (*multiply_tiny)(const Block& block);
  /// Such kernels, which are faster than these where most bytes lie near the zero point.
  const Kernels* for_small_bytes;
  /// Takes over from `multiply`.
  const amx::Unit* amx;
  void (*slide)(const Lines& lines);

  Index element_bytes() const { return kWordBytes / elements; }
  Index row_bytes() const { return panel * kWordBytes; }
  /// The element that stands for 0.
  int ZeroElement(int zero_point) const { return elements == 2 ? 0 : zero_point - byte_bias; }
};

/// Those that this processor runs, the fastest first.
std::span<const Kernels* const> SupportedKernels();
inline const Kernels& BestKernels() { return *SupportedKernels().front(); }

/// `kernels` have bytes for elements, and the unit's panel.
Kernels WithAmx(Kernels kernels, const amx::Unit& unit);

const Kernels& PortableKernels();
const Kernels& Avx2Kernels();
const Kernels& Avx2SmallKernels();
const Kernels& AvxVnniKernels();
const Kernels& Avx512Kernels();
const Kernels& Avx512VnniKernels();
const Kernels& ArmDotKernels();

}  // namespace caffe::ops::int8::host
