// Matrix products. A tile's sums stay in registers for the whole depth.

/// Addresses to fetch, which advance with each four depths of a tile.
struct FetchStream {
  FetchStream() = default;
  FetchStream(const float* first, Index step)
      : next(reinterpret_cast<const char*>(first)), step(step) {}

  void Fetch() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }

  const char* next = nullptr;
  Index step = 0;
};

/// Some rows of a product, and where their work on B stands.
struct Strip {
  const float* a[kTileRows];
  Index row;
  const float* panel;
  Index panel_pitch;
  Index column;
  FetchStream streams[2];
};

template <int kVectors, int kRows>
void AddDepth(const float* const (&a)[kRows], Index k, const float* b, Index panel_pitch,
              Vector (&sums)[kRows * kVectors]) {
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    CAFFE_UNROLLED
    for (Index j = 0; j < kVectors; ++j) {
      AddProduct(sums[Index{i} * kVectors + j], Splat(a[i][k]),
                 Load(b + j / 2 * panel_pitch + j % 2 * kLanes));
    }
  }
}

template <int kRows, int kVectors>
void AddAllDepths(const Product& product, Strip& strip, Vector (&sums)[kRows * kVectors]) {
  const float* a[kRows];
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) a[i] = strip.a[i];
  const float* b = strip.panel;
  FetchStream first = strip.streams[0];
  FetchStream second = strip.streams[1];
  // With constant steps, four depths share one loop's overhead. Only the usual tiles repay the
  // code.
  const bool unrolls = kRows >= 4 && product.step == 1 && product.b.pitch == kPanel;
  const Index unrolled = unrolls ? product.run_length & ~Index{3} : 0;
  for (Index k : product.run_offsets) {
    for (const Index end = k + unrolled; k != end; k += 4, b += 4 * kPanel) {
      first.Fetch();
      second.Fetch();
      CAFFE_UNROLLED
      for (Index i = 0; i < 4; ++i) AddDepth<kVectors>(a, k + i, b + i * kPanel, 0, sums);
    }
    const float* const end = b + (product.run_length - unrolled) * product.b.pitch;
    for (; b != end; k += product.step, b += product.b.pitch) {
      asm volatile("" : "+r"(k));  // Or each row would get a pointer to advance.
      AddDepth<kVectors>(a, k, b, strip.panel_pitch, sums);
    }
  }
  strip.streams[0].next = first.next;
  strip.streams[1].next = second.next;
}

/// Works out the strip's next tile.
template <int kRows, int kVectors>
[[gnu::noinline, gnu::flatten]] void MultiplyTile(const Product& product, Strip& strip,
                                                  const Output& output) {
  constexpr Index kColumns = Index{kVectors} * kLanes;
  Vector sums[kRows * kVectors] = {};
  const auto fetch = [](int /*row*/, const float* address) { __builtin_prefetch(address); };
  ForEachRow<kRows>(output.result, strip.row, strip.column, fetch);
  if (output.residual.data != nullptr) {
    ForEachRow<kRows>(output.residual, strip.row, strip.column, fetch);
  }
  AddAllDepths<kRows, kVectors>(product, strip, sums);
  if (const Index columns = product.columns - strip.column; columns >= kColumns) {
    Finish<kVectors>(output, strip.row, strip.column, AllLanes{}, sums);
  } else {
    FinishPart<kVectors>(output.From(strip.row, strip.column), kRows, columns, sums);
  }
  strip.column += kColumns;
  strip.panel += kVectors / 2 * strip.panel_pitch;
}

const float* RowOfA(const Product& product, Index row) {
  return product.a +
         (product.row_offsets != nullptr ? product.row_offsets[row] : row * product.row_pitch);
}

/// Spreads the fetching of what follows the rows of A over the work of `tiles` tiles.
FetchStream StreamOfNextRows(const Product& product, Index depth, Index tiles) {
  const float* const last = RowOfA(product, product.rows - 1);
  const Index floats = std::min(last - RowOfA(product, 0), product.rows * depth);
  const Index step = CeilDiv(floats * Index{sizeof(float)}, CeilDiv(depth, 4) * tiles);
  return {last + product.run_offsets.back() + product.run_length, step};
}

/// `vectors` vectors of columns, for the strip's rows.
template <int kRows>
void MultiplyStrip(const Product& product, Strip& strip, Index vectors, const Output& output) {
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) strip.a[i] = RowOfA(product, strip.row + i);
  // Few rows take more columns, as it needs eight sums to keep the adders busy.
  constexpr int kWide = kRows <= 2 ? 8 / kRows : 2;
  for (; vectors >= kWide; vectors -= kWide) MultiplyTile<kRows, kWide>(product, strip, output);
  for (; vectors >= 2; vectors -= 2) MultiplyTile<kRows, 2>(product, strip, output);
  if (vectors > 0) MultiplyTile<kRows, 1>(product, strip, output);
}

/// Takes as many panels at a time as stay in the first cache while the rows pass by, so that a
/// shallow product writes long runs of its result.
[[gnu::flatten]] void Multiply(const Product& product, const Output& output) {
  constexpr Index kCachedBytes = Index{16} << 10;
  constexpr Index kRowBytes = kPanel * sizeof(float);
  const RowTiles tiles(product.rows);
  const Index depth = std::ssize(product.run_offsets) * product.run_length;
  const Index panels = CeilDiv(product.columns, kPanel);
  const Index at_once = tiles.count() == 1 ? panels : CeilDiv(kCachedBytes, depth * kRowBytes);
  const bool is_packed = product.panel_pitch != 0;
  const Index pitch = is_packed ? product.panel_pitch : kPanel;
  // The tiles share the fetching of the next panels between them.
  const Index step = is_packed ? 4 * kRowBytes / tiles.count() : 0;
  Strip strip{.panel_pitch = pitch};
  if (product.is_followed)
    strip.streams[1] = StreamOfNextRows(product, depth, panels * tiles.count());
  for (Index first = 0; first < panels; first += at_once) {
    const Index count = std::min(at_once, panels - first);
    const Index columns = std::min(count * kPanel, product.columns - first * kPanel);
    const Index fetched = std::min(first + count, panels + 1 - count);
    strip.streams[0] = {product.b.data + fetched * product.panel_pitch, step};
    if (!product.is_followed) {
      // Few tiles take long steps, so the other stream goes halfway between.
      strip.streams[1] = strip.streams[0];
      strip.streams[1].next += step / 2;
    }
    tiles.ForEach([&]<int kCount>(Index row, Count<kCount>) {
      strip.row = row;
      strip.panel = product.b.data + first * pitch;
      strip.column = first * kPanel;
      MultiplyStrip<kCount>(product, strip, CeilDiv(columns, kLanes), output);
    });
  }
  FinishGate(output, product.rows, product.columns);
}

void FinishRows(Rows<const float> sums, Index rows, Index columns, const Output& output) {
  FinishStored(sums, rows, columns, output);
  FinishGate(output, rows, columns);
}

constexpr int kDotColumns = 3;

/// Rows of A, from `row` on, times rows of B, from `column` on. Beyond the last it takes that
/// again.
template <int kRows>
[[gnu::noinline, gnu::flatten]] void DotTile(const DotProducts& dots, Index row, Index column,
                                             Rows<float> c, bool add) {
  const float* b[kDotColumns];
  CAFFE_UNROLLED
  for (int j = 0; j < kDotColumns; ++j) b[j] = dots.b[std::min(column + j, dots.columns - 1)];
  const Rows<const float> a = dots.a.From(row);
  Vector sums[kRows][kDotColumns] = {};
  ForEachVector(dots.depth, [&](Index k, auto lanes) {
    CAFFE_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      CAFFE_UNROLLED
      for (int j = 0; j < kDotColumns; ++j) sums[i][j] += lanes.Get(a[i] + k) * lanes.Get(b[j] + k);
    }
  });
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    CAFFE_UNROLLED
    for (int j = 0; j < kDotColumns; ++j) {
      if (column + j >= dots.columns) continue;
      float& result = c[row + i][column + j];
      result = AcrossLanes<Plus>(sums[i][j]) + (add ? result : 0);
    }
  }
}

void DotRows(const DotProducts& dots, Rows<float> c, bool add) {
  constexpr int kMostRows = 4;
  for (Index column = 0; column < dots.columns; column += kDotColumns) {
    for (Index row = 0; row < dots.rows; row += kMostRows) {
      WithCount<kMostRows>(dots.rows - row, [&]<int kCount>(Count<kCount>) {
        DotTile<kCount>(dots, row, column, c, add);
      });
    }
  }
}

[[gnu::flatten]] void PackPanels(Rows<const float> b, Index depth, Index columns, float* panels) {
  for (Index k = 0; k < depth; ++k) {
    // Each row is a short run of memory, which the processor would not fetch ahead by itself.
    const float* const ahead = b[std::min(k + 2, depth - 1)];
    ForEachVector(columns, [&](Index column, auto lanes) {
      __builtin_prefetch(ahead + column);
      const Index in_panel = column & (kPanel - 1);
      Store(panels + (column - in_panel) * depth + k * kPanel + in_panel, lanes.Get(b[k] + column));
    });
  }
}

[[gnu::flatten]] void SumScaledRows(std::span<const float> factors, const float* const* rows,
                                    Index columns, float* sums) {
  std::fill_n(sums, columns, 0.0F);
  if (factors.empty()) return;
  RowTiles(std::ssize(factors)).ForEach([&]<int kCount>(Index row, Count<kCount>) {
    ForEachVector(columns, [&](Index column, auto lanes) {
      Vector sum = lanes.Get(sums + column);
      CAFFE_UNROLLED
      for (int i = 0; i < kCount; ++i) sum += factors[row + i] * lanes.Get(rows[row + i] + column);
      lanes.Put(sums + column, sum);
    });
  });
}
