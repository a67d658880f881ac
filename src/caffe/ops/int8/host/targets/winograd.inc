// Winograd's F(2x2, 3x3). Its transforms of inputs and sums only add and subtract, so it is exact.

/// B^T d, for four values that lie `step` apart.
void TransformLine(Pairs* d, Index step) {
  const Pairs line[] = {d[0] - d[2 * step], d[step] + d[2 * step], d[2 * step] - d[step],
                        d[step] - d[3 * step]};
  CAFFE_UNROLLED
  for (Index i = 0; i < 4; ++i) d[i * step] = line[i];
}

void TransformTile(const std::byte* first, Index channels, Index row_bytes, std::byte* to,
                   Index point_pitch) {
  const Index pixel_bytes = 2 * channels;
  for (Index at = 0; at < pixel_bytes; at += sizeof(Pairs)) {
    Pairs d[kWinogradPoints];
    CAFFE_UNROLLED
    for (Index x = 0; x < 4; ++x) {
      CAFFE_UNROLLED
      for (Index y = 0; y < 4; ++y) {
        d[4 * y + x] = Load<Pairs>(first + y * row_bytes + x * pixel_bytes + at);
      }
      TransformLine(d + x, 4);
    }
    CAFFE_UNROLLED
    for (Index y = 0; y < 4; ++y) {
      TransformLine(d + 4 * y, 1);
      CAFFE_UNROLLED
      for (Index x = 0; x < 4; ++x) Store(to + (4 * y + x) * point_pitch + at, d[4 * y + x]);
    }
  }
}

/// A^T m A. The packed filters are four times their transforms, to be whole numbers.
void UntransformSums(const std::int32_t* points, Index tiles, Index point_pitch,
                     std::int32_t* sums) {
  for (Index vector = 0; vector < 2 * tiles; ++vector) {
    Bits rows[2][4];
    CAFFE_UNROLLED
    for (Index x = 0; x < 4; ++x) {
      const std::int32_t* const m = points + x * point_pitch + vector * kLanes;
      const auto second = Load<Bits>(m + 4 * point_pitch);
      const auto third = Load<Bits>(m + 8 * point_pitch);
      rows[0][x] = Load<Bits>(m) + second + third;
      rows[1][x] = second - third - Load<Bits>(m + 12 * point_pitch);
    }
    std::int32_t* const to = sums + vector / 2 * 4 * kPanel + vector % 2 * kLanes;
    CAFFE_UNROLLED
    for (Index y = 0; y < 2; ++y) {
      const Bits* const m = rows[y];
      Store(to + 2 * y * kPanel, (Words)(m[0] + m[1] + m[2]) >> 2);
      Store(to + (2 * y + 1) * kPanel, (Words)(m[1] - m[2] - m[3]) >> 2);
    }
  }
}
