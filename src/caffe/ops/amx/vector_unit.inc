// Makes kVectorUnit, which has the products in bfloat16 of unit.inc but works in vector registers.
// The including file has unit.inc, and these:
//
//   Sums               kTileColumns floats
//   AddPairProducts    to each sum, the products of one word's two numbers with those of its own

/// With two vectors of filters, that is enough sums to keep the multipliers busy.
constexpr int kVectorRows = 8;

/// The kRows windows from `row` on. For each line it fetches `fetches` from `ahead` on.
template <int kRows>
void MultiplyInVectors(const Product& product, Index row, const std::byte* ahead, Index fetches) {
  if constexpr (kRows > 1) {
    if (product.windows.rows - row < kRows) {
      return MultiplyInVectors<kRows - 1>(product, row, ahead, fetches);
    }
  }
  const Index pitch = product.windows.pitch();
  const std::byte* windows = product.windows.first + row * pitch;
  const std::byte* filters = product.panel;
  Sums sums[kRows][2] = {};
  for (Index line = 0; line < product.windows.lines; ++line) {
    for (Index i = 0; i < fetches; ++i, ahead += kLineBytes) __builtin_prefetch(ahead, 0, 2);
    for (Index word = 0; word < kLineWords; ++word, windows += 4, filters += kPanelPitch) {
      CAFFE_UNROLLED
      for (int i = 0; i < kRows; ++i) {
        sums[i][0] = AddPairProducts(sums[i][0], windows + i * pitch, filters);
        sums[i][1] = AddPairProducts(sums[i][1], windows + i * pitch, filters + kTileBytes);
      }
    }
  }
  float* to = static_cast<float*>(product.sums) + row * product.sums_pitch;
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i, to += product.sums_pitch) {
    const Sums low = sums[i][0];
    const Sums high = sums[i][1];
    std::memcpy(to, &low, sizeof(Sums));
    std::memcpy(to + kTileColumns, &high, sizeof(Sums));
  }
}

void MultiplyBf16InVectors(const Product& given) {
  const Product product = given;
  const Index rows = product.windows.rows;
  const Index lines = product.windows.lines;
  // The passes over this panel share the fetching of the next.
  const Index fetches = CeilDiv(kLineWords * kPanelPitch / kLineBytes, CeilDiv(rows, kVectorRows));
  const std::byte* ahead = product.panel + lines * kLineWords * kPanelPitch;
  for (Index row = 0; row < rows; row += kVectorRows, ahead += lines * fetches * kLineBytes) {
    MultiplyInVectors<kVectorRows>(product, row, ahead, fetches);
  }
}

constexpr Unit kVectorUnit = {
    .panel = kUnit.panel,
    .gather_floats = kUnit.gather_floats,
    .multiply_bf16 = MultiplyBf16InVectors,
    .configure = [] {},
    .release = [] {},
};
