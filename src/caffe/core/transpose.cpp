#include "caffe/core/transpose.hpp"

#include <algorithm>
#include <cstring>

namespace caffe {
namespace {

using FloatQuad = float __attribute__((vector_size(16)));

FloatQuad LoadQuad(const float* from) {
  FloatQuad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}

void StoreQuad(float* to, FloatQuad quad) { std::memcpy(to, &quad, sizeof(quad)); }

FloatQuad InterleaveLow(FloatQuad a, FloatQuad b) { return FloatQuad{a[0], b[0], a[1], b[1]}; }
FloatQuad InterleaveHigh(FloatQuad a, FloatQuad b) { return FloatQuad{a[2], b[2], a[3], b[3]}; }

void TransposeFourRows(Index columns, const float* from, Index from_pitch, float* to,
                       Index to_pitch) {
  const float* const rows[] = {from, from + from_pitch, from + 2 * from_pitch,
                               from + 3 * from_pitch};
  Index j = 0;
  for (; j + 4 <= columns; j += 4) {
    const FloatQuad a = LoadQuad(rows[0] + j);
    const FloatQuad b = LoadQuad(rows[1] + j);
    const FloatQuad c = LoadQuad(rows[2] + j);
    const FloatQuad d = LoadQuad(rows[3] + j);
    StoreQuad(to + j * to_pitch, InterleaveLow(InterleaveLow(a, c), InterleaveLow(b, d)));
    StoreQuad(to + (j + 1) * to_pitch, InterleaveHigh(InterleaveLow(a, c), InterleaveLow(b, d)));
    StoreQuad(to + (j + 2) * to_pitch, InterleaveLow(InterleaveHigh(a, c), InterleaveHigh(b, d)));
    StoreQuad(to + (j + 3) * to_pitch, InterleaveHigh(InterleaveHigh(a, c), InterleaveHigh(b, d)));
  }
  for (; j < columns; ++j) {
    StoreQuad(to + j * to_pitch, FloatQuad{rows[0][j], rows[1][j], rows[2][j], rows[3][j]});
  }
}

/// Makes pixels of the three planes of a picture. Returns how many it made: all but the last few.
Index InterleaveThreeRows(Index columns, const float* from, Index from_pitch, float* to) {
  Index j = 0;
  for (; j + 4 <= columns; j += 4, to += 12) {
    const FloatQuad a = LoadQuad(from + j);
    const FloatQuad b = LoadQuad(from + from_pitch + j);
    const FloatQuad c = LoadQuad(from + 2 * from_pitch + j);
    StoreQuad(to, FloatQuad{a[0], b[0], c[0], a[1]});
    StoreQuad(to + 4, FloatQuad{b[1], c[1], a[2], b[2]});
    StoreQuad(to + 8, FloatQuad{c[2], a[3], b[3], c[3]});
  }
  return j;
}

void TransposeBlock(Index rows, Index columns, const float* from, Index from_pitch, float* to,
                    Index to_pitch) {
  Index i = 0;
  for (; i + 4 <= rows; i += 4) {
    TransposeFourRows(columns, from + i * from_pitch, from_pitch, to + i, to_pitch);
  }
  for (; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) to[j * to_pitch + i] = from[i * from_pitch + j];
  }
}

}  // namespace

void TransposeMatrix(Index rows, Index columns, const float* from, Index from_pitch, float* to,
                     Index to_pitch) {
  if (rows == 3 && to_pitch == 3) {
    const Index done = InterleaveThreeRows(columns, from, from_pitch, to);
    return TransposeBlock(rows, columns - done, from + done, from_pitch, to + done * to_pitch,
                          to_pitch);
  }
  constexpr Index kBlock = 32;  // Small enough that lines stay cached until they are full.
  for (Index i = 0; i < rows; i += kBlock) {
    for (Index j = 0; j < columns; j += kBlock) {
      TransposeBlock(std::min(kBlock, rows - i), std::min(kBlock, columns - j),
                     from + i * from_pitch + j, from_pitch, to + j * to_pitch + i, to_pitch);
    }
  }
}

}  // namespace caffe
