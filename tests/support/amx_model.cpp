#include "support/amx_model.hpp"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "caffe/ops/simd/target.hpp"

namespace caffe::ops::amx {
namespace {

constexpr Index kTileColumns = 4;

struct TileRegisters {
  std::uint32_t words[8][kTileLines][kLineWords];
  bool is_configured;
};
thread_local TileRegisters tile_registers;

void Configure() {
  EXPECT_FALSE(tile_registers.is_configured);
  tile_registers = {.is_configured = true};
}
void Release() { tile_registers.is_configured = false; }

void PutLine(const std::byte* from, Index count, std::byte* to) {
  std::memset(to, 0, kLineBytes);
  std::memcpy(to, from, count);
}
void PutLine(const float* from, Index count, std::byte* to) {
  std::uint16_t line[2 * kLineWords] = {};
  for (Index i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(from[i]);
    line[i] = (std::isnan(from[i]) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    if (std::fpclassify(from[i]) == FP_SUBNORMAL) line[i] &= 0x8000;
  }
  std::memcpy(to, line, kLineBytes);
}

template <int kTile>
void LoadTile(const std::byte* from, Index pitch) {
  const Index bytes = kTile == 4 || kTile == 5 ? kLineBytes : 4 * kTileColumns;
  for (Index i = 0; i < kTileLines; ++i) {
    std::memcpy(tile_registers.words[kTile][i], from + i * pitch, bytes);
  }
}
template <int kTile>
void StreamTile(const std::byte* from, Index pitch) {
  LoadTile<kTile>(from, pitch);
}
template <int kTile>
void StoreTile(std::byte* to, Index pitch) {
  EXPECT_TRUE(tile_registers.is_configured);
  for (Index i = 0; i < kTileLines; ++i) {
    std::memcpy(to + i * pitch, tile_registers.words[kTile][i], 4 * kTileColumns);
  }
}
template <int kTile>
void ZeroTile() {
  std::memset(tile_registers.words[kTile], 0, sizeof(tile_registers.words[kTile]));
}

/// `add` gets a sum and two words.
template <typename Add>
void AddTileProducts(int sums, int windows, int filters, const Add& add) {
  auto& tiles = tile_registers.words;
  for (Index row = 0; row < kTileLines; ++row) {
    for (Index word = 0; word < kLineWords; ++word) {
      for (Index column = 0; column < kTileColumns; ++column) {
        add(tiles[sums][row][column], tiles[windows][row][word], tiles[filters][word][column]);
      }
    }
  }
}

template <int kSums, int kWindows, int kFilters>
void AddByteProducts() {
  AddTileProducts(
      kSums, kWindows, kFilters, [](std::uint32_t& sum, std::uint32_t x, std::uint32_t w) {
        for (int shift = 0; shift < 32; shift += 8) {
          sum += static_cast<std::uint8_t>(x >> shift) * static_cast<std::int8_t>(w >> shift);
        }
      });
}

float AddBf16Pair(float sum, std::uint32_t x, std::uint32_t w) {
  const float low = std::bit_cast<float>(x << 16) * std::bit_cast<float>(w << 16);
  const float high = std::bit_cast<float>(x >> 16 << 16) * std::bit_cast<float>(w >> 16 << 16);
  return sum + low + high;
}

template <int kSums, int kWindows, int kFilters>
void AddBf16Products() {
  AddTileProducts(
      kSums, kWindows, kFilters, [](std::uint32_t& sum, std::uint32_t x, std::uint32_t w) {
        sum = std::bit_cast<std::uint32_t>(AddBf16Pair(std::bit_cast<float>(sum), x, w));
      });
}

using Sums = std::array<float, kTileColumns>;
Sums AddPairProducts(Sums sums, const std::byte* word, const std::byte* words) {
  std::uint32_t x = 0;
  std::uint32_t w[kTileColumns];
  std::memcpy(&x, word, sizeof(x));
  std::memcpy(w, words, sizeof(w));
  for (Index i = 0; i < kTileColumns; ++i) sums[i] = AddBf16Pair(sums[i], x, w[i]);
  return sums;
}

#include "caffe/ops/amx/unit.inc"
#include "caffe/ops/amx/vector_unit.inc"

}  // namespace

const Unit& ModelledUnit() { return kUnit; }
const Unit& ModelledVectorUnit() { return kVectorUnit; }

}  // namespace caffe::ops::amx
