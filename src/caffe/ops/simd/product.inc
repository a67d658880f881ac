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

/// Tiles of one shape: some strips of rows, one under the other, by some tiles side by side.
struct TileBlock {
  Index row;
  Index strips;
  Index column;
  Index tiles;
};

/// How the tiles of a product go through its depth.
struct DepthWalk {
  Index panel_pitch;
  /// The first depths of each run, which go four at a time, and what the others take of B.
  Index unrolled;
  Index rest_of_b;
  /// Whether the tiles fetch what comes after them, and the memory of their results.
  bool fetches;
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

/// With constant steps, four depths share one loop's overhead. Only the usual tiles repay the code.
constexpr int kFewestUnrolledRows = 4;

template <int kVectors, bool kFetches, int kRows>
void AddAllDepths(const Product& product, DepthWalk& walk, const float* const (&a)[kRows],
                  const float* b, Vector (&sums)[kRows * kVectors]) {
  constexpr bool kUnrolls = kRows >= kFewestUnrolledRows;
  const Index rest = kUnrolls ? walk.rest_of_b : product.run_length * product.b.pitch;
  FetchStream first = walk.streams[0];
  FetchStream second = walk.streams[1];
  for (Index k : product.run_offsets) {
    for (const Index end = k + walk.unrolled; kUnrolls && k != end; k += 4, b += 4 * kPanel) {
      if constexpr (kFetches) {
        first.Fetch();
        second.Fetch();
      }
      CAFFE_UNROLLED
      for (Index i = 0; i < 4; ++i) AddDepth<kVectors>(a, k + i, b + i * kPanel, 0, sums);
    }
    for (const float* const end = b + rest; b != end; k += product.step, b += product.b.pitch) {
      asm volatile("" : "+r"(k));  // Or each row would get a pointer to advance.
      AddDepth<kVectors>(a, k, b, walk.panel_pitch, sums);
    }
  }
  if constexpr (kFetches) {
    walk.streams[0].next = first.next;
    walk.streams[1].next = second.next;
  }
}

template <int kRows, int kVectors, bool kFetches>
[[gnu::noinline, gnu::flatten]] void MultiplyTiles(const Product& product, DepthWalk& walk,
                                                   const TileBlock& block, const Output& output) {
  constexpr Index kColumns = Index{kVectors} * kLanes;
  const Finisher finisher(output);
  const float* const first_panel = product.b.data + block.column / kPanel * walk.panel_pitch;
  const Index last_column = block.column + block.tiles * kColumns;
  for (Index row = block.row; row < block.row + block.strips * kRows; row += kRows) {
    const float* a[kRows];
    CAFFE_UNROLLED
    for (int i = 0; i < kRows; ++i) a[i] = product.RowOfA(row + i);
    const float* b = first_panel;
    for (Index column = block.column; column < last_column; column += kColumns) {
      Vector sums[kRows * kVectors] = {};
      if constexpr (kFetches) finisher.Fetch<kRows>(row, column);
      AddAllDepths<kVectors, kFetches>(product, walk, a, b, sums);
      if (const Index columns = product.columns - column; columns >= kColumns) [[likely]] {
        finisher.Finish<kVectors>(row, column, AllLanes{}, sums);
      } else {
        FinishPart<kVectors>(output.From(row, column), kRows, columns, sums);
      }
      b += kVectors / 2 * walk.panel_pitch;
    }
  }
}

/// Spreads the fetching of what follows the rows of A over the work of `tiles` tiles.
FetchStream StreamOfNextRows(const Product& product, Index depth, Index tiles) {
  const float* const last = product.RowOfA(product.rows - 1);
  const Index floats = std::min(last - product.RowOfA(0), product.rows * depth);
  const Index step = CeilDiv(floats * Index{sizeof(float)}, CeilDiv(depth, 4) * tiles);
  return {last + product.run_offsets.back() + product.run_length, step};
}

/// `vectors` vectors of columns, from the block's first on, for its strips.
template <int kRows>
void MultiplyStrips(const Product& product, DepthWalk& walk, TileBlock block, Index vectors,
                    const Output& output) {
  const auto take_tiles = [&]<int kVectors>(Count<kVectors>) {
    block.tiles = vectors / kVectors;
    if (block.tiles == 0) return;
    // Only the usual tiles repay a second copy without the fetches.
    constexpr bool kIsUsual = kRows >= kTileRows - 1 && kVectors == 2;
    walk.fetches ? MultiplyTiles<kRows, kVectors, true>(product, walk, block, output)
                 : MultiplyTiles<kRows, kVectors, !kIsUsual>(product, walk, block, output);
    block.column += block.tiles * kVectors * kLanes;
    vectors %= kVectors;
  };
  // Few rows take more columns, as it needs eight sums to keep the adders busy.
  if constexpr (kRows <= 2) take_tiles(Count<8 / kRows>{});
  take_tiles(Count<2>{});
  take_tiles(Count<1>{});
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
  // The tiles share the fetching of the next panels between them.
  const Index step = is_packed ? 4 * kRowBytes / tiles.count() : 0;
  const bool has_constant_steps = product.step == 1 && product.b.pitch == kPanel;
  const Index unrolled = has_constant_steps ? product.run_length & ~Index{3} : 0;
  DepthWalk walk{.panel_pitch = is_packed ? product.panel_pitch : kPanel,
                 .unrolled = unrolled,
                 .rest_of_b = (product.run_length - unrolled) * product.b.pitch,
                 .fetches = !product.is_cached};
  if (product.is_followed)
    walk.streams[1] = StreamOfNextRows(product, depth, panels * tiles.count());
  for (Index first = 0; first < panels; first += at_once) {
    const Index count = std::min(at_once, panels - first);
    const Index columns = std::min(count * kPanel, product.columns - first * kPanel);
    const Index fetched = std::min(first + count, panels + 1 - count);
    walk.streams[0] = {product.b.data + fetched * product.panel_pitch, step};
    if (!product.is_followed) {
      // Few tiles take long steps, so the other stream goes halfway between.
      walk.streams[1] = walk.streams[0];
      walk.streams[1].next += step / 2;
    }
    tiles.ForEachSize([&]<int kCount>(Index row, Index strips, Count<kCount>) {
      MultiplyStrips<kCount>(product, walk, {row, strips, first * kPanel, 0},
                             CeilDiv(columns, kLanes), output);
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
      for (int i = 0; i < kCount; ++i) {
        sum += factors[row + i] * lanes.Get(rows[row + i] + column);
      }
      lanes.Put(sums + column, sum);
    });
  });
}
