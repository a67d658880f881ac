// Makes kUnit from what the including file has defined:
//
//   kTileColumns           the words in a line of filters or of sums
//   PutLine                makes a line of some bytes or floats, and zeros
//   LoadTile, StreamTile, StoreTile, ZeroTile
//   AddByteProducts, AddBf16Products, Configure, Release
//
// Tiles 0 to 3 hold 2x2 tiles of sums, 4 and 5 windows, and 6 and 7 filters.

constexpr Index kTileBytes = 4 * kTileColumns;
constexpr Index kPanelPitch = 2 * kTileBytes;

template <typename T>
void Gather(const Windows<T>& given, const Gathered& to) {
  constexpr Index kElementBytes = std::is_same_v<T, float> ? 2 : 1;
  constexpr Index kStep = kLineBytes / kElementBytes;
  const auto [image, starts, runs, length] = given;
  const Index pitch = to.pitch();
  const Index whole = length / kStep * kStep;
  const Index used = std::ssize(runs) * length * kElementBytes;
  std::byte* row = to.first;
  for (const Index start : starts) {
    // The zeros after a run's end give way to the next run, or to the next row.
    std::byte* place = row;
    for (const Index run : runs) {
      const T* const from = image + start + run;
      for (Index i = 0; i < whole; i += kStep) PutLine(from + i, kStep, place + i * kElementBytes);
      if (whole < length) PutLine(from + whole, length - whole, place + whole * kElementBytes);
      place += length * kElementBytes;
    }
    if (used % kLineBytes != 0) PutLine(image, 0, place);
    row += pitch;
  }
}

template <bool kIsBf16, int kSums, int kWindows, int kFilters>
void AddProducts() {
  if constexpr (kIsBf16) {
    AddBf16Products<kSums, kWindows, kFilters>();
  } else {
    AddByteProducts<kSums, kWindows, kFilters>();
  }
}

template <int kFirst>
void StartSums(const std::byte* initial) {
  if (initial == nullptr) {
    ZeroTile<kFirst>();
    ZeroTile<kFirst + 1>();
  } else {
    LoadTile<kFirst>(initial, 0);
    LoadTile<kFirst + 1>(initial + kTileBytes, 0);
  }
}

/// One tile of windows from `row` on, or two. For each line it fetches `fetches` from `ahead` on.
template <bool kIsBf16, bool kHasTwo>
void MultiplyTiles(const Product& product, Index row, const std::byte* ahead, Index fetches) {
  const Index pitch = product.windows.pitch();
  const std::byte* windows = product.windows.first + row * pitch;
  const std::byte* filters = product.panel;
  StartSums<0>(product.initial_sums);
  if constexpr (kHasTwo) StartSums<2>(product.initial_sums);
  for (Index line = 0; line < product.windows.lines; ++line) {
    LoadTile<4>(windows, pitch);
    StreamTile<6>(filters, kPanelPitch);
    AddProducts<kIsBf16, 0, 4, 6>();
    StreamTile<7>(filters + kTileBytes, kPanelPitch);
    AddProducts<kIsBf16, 1, 4, 7>();
    if constexpr (kHasTwo) {
      LoadTile<5>(windows + kTileLines * pitch, pitch);
      AddProducts<kIsBf16, 2, 5, 6>();
      AddProducts<kIsBf16, 3, 5, 7>();
    }
    for (Index i = 0; i < fetches; ++i, ahead += kLineBytes) __builtin_prefetch(ahead, 0, 2);
    windows += kLineBytes;
    filters += kLineWords * kPanelPitch;
  }
  const Index sums_pitch = 4 * product.sums_pitch;
  std::byte* const sums = static_cast<std::byte*>(product.sums) + row * sums_pitch;
  StoreTile<0>(sums, sums_pitch);
  StoreTile<1>(sums + kTileBytes, sums_pitch);
  if constexpr (kHasTwo) {
    StoreTile<2>(sums + kTileLines * sums_pitch, sums_pitch);
    StoreTile<3>(sums + kTileLines * sums_pitch + kTileBytes, sums_pitch);
  }
}

template <bool kIsBf16>
void Multiply(const Product& given) {
  const Product product = given;
  const Index rows = product.windows.rows;
  const Index lines = product.windows.lines;
  // The passes over this panel share the fetching of the next.
  const Index fetches =
      CeilDiv(kLineWords * kPanelPitch / kLineBytes, CeilDiv(rows, 2 * kTileLines));
  const std::byte* ahead = product.panel + lines * kLineWords * kPanelPitch;
  for (Index row = 0; row < rows; row += 2 * kTileLines, ahead += lines * fetches * kLineBytes) {
    if (rows - row > kTileLines) {
      MultiplyTiles<kIsBf16, true>(product, row, ahead, fetches);
    } else {
      MultiplyTiles<kIsBf16, false>(product, row, ahead, fetches);
    }
  }
}

constexpr Unit kUnit = {
    .panel = 2 * kTileColumns,
    .gather_bytes = Gather<std::byte>,
    .gather_floats = Gather<float>,
    .multiply_bytes = Multiply<false>,
    .multiply_bf16 = Multiply<true>,
    .configure = Configure,
    .release = Release,
};
