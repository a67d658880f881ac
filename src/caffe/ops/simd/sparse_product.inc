// Matrix products that skip the zeros of A. A row goes by itself through a block of B that stays in
// the first cache, and only its other values cost anything. Each multiply-add then needs a load of
// its own, which is why this is slower where there are few zeros.

/// A block of B takes 24 KiB, and a row's sums fill twelve registers.
constexpr int kMostSparsePanels = 6;
constexpr Index kSparseDepth = std::min<Index>(64, 1024 / kPanel);
constexpr Index kMostSparseRows = 10 * kTileRows;

/// Bit i is set if `a[i]` is not zero, for `count` up to kSparseDepth.
std::uint64_t NonZeroBits(const float* a, Index count) {
  std::uint64_t bits = 0;
  const auto add = [&](Index i, auto lanes) { bits |= NonZeroLanes(lanes.Get(a + i)) << i; };
  if (count == kSparseDepth) [[likely]] {
    CAFFE_UNROLLED
    for (Index i = 0; i < kSparseDepth; i += kLanes) add(i, AllLanes{});
  } else {
    ForEachVector(count, add);
  }
  return bits;
}

/// Some depths of some panels.
struct SparseBlock {
  /// Of its first depth, within a row of A.
  Index offset;
  Index depths;
  const float* b;
  /// The block of B that comes after it.
  const float* next_b;
  bool is_first;
  bool is_last;
};

template <int kPanels>
void AddNonZeros(const float* a, std::uint64_t bits, const float* const (&panels)[kPanels],
                 Vector (&sums)[2 * kPanels]) {
  for (; bits != 0; bits &= bits - 1) {
    const auto k = static_cast<unsigned>(__builtin_ctzll(bits));
    const Vector x = Splat(a[k]);
    Index row = k * kPanel;
    asm("" : "+r"(row));  // Or it would be worked out again for each panel.
    CAFFE_UNROLLED
    for (Index j = 0; j < Index{2} * kPanels; ++j) {
      sums[j] = MultiplyAdd(x, Load(panels[j / 2] + row + j % 2 * kLanes), sums[j]);
    }
  }
}

/// `rows` has two more entries than the product has rows, to look ahead. Between blocks, the sums
/// wait in `partial`. The output starts at the block's first column.
template <int kPanels>
[[gnu::noinline, gnu::flatten]] void MultiplySparseBlock(std::span<const float* const> rows,
                                                         const SparseBlock& given, Index pitch,
                                                         Index columns, float* partial,
                                                         const Output& output) {
  constexpr int kVectors = 2 * kPanels;
  constexpr Index kLine = 16;
  const SparseBlock block = given;  // No store can change a copy.
  const Finisher finisher(output);
  const float* panels[kPanels];
  CAFFE_UNROLLED
  for (int i = 0; i < kPanels; ++i) panels[i] = block.b + i * pitch;
  const Index count = std::ssize(rows) - 2;
  // The rows share the fetching of the next block.
  const Index fetches = CeilDiv(kSparseDepth * kPanel, count * kLine) * kLine;
  // Found a row early, so that the processor sees the end of each loop long before it gets there.
  std::uint64_t next_bits = NonZeroBits(rows[0] + block.offset, block.depths);
  for (Index row = 0; row < count; ++row, partial += kPanels * kPanel) {
    const Index fetched = std::min((row + 1) * fetches, kSparseDepth * kPanel);
    for (Index at = row * fetches; at < fetched; at += kLine) {
      CAFFE_UNROLLED
      for (int i = 0; i < kPanels; ++i) __builtin_prefetch(block.next_b + i * pitch + at, 0, 2);
    }
    CAFFE_UNROLLED
    for (Index i = 0; i < kSparseDepth; i += kLine) {
      __builtin_prefetch(rows[row + 2] + block.offset + i);
    }
    const std::uint64_t bits =
        std::exchange(next_bits, NonZeroBits(rows[row + 1] + block.offset, block.depths));
    Vector sums[kVectors] = {};
    if (!block.is_first) {
      CAFFE_UNROLLED
      for (Index j = 0; j < kVectors; ++j) sums[j] = Load(partial + j * kLanes);
    }
    AddNonZeros(rows[row] + block.offset, bits, panels, sums);
    if (block.is_last && columns == kPanels * kPanel) {
      finisher.Finish<kVectors>(row, 0, AllLanes{}, sums);
    } else {
      CAFFE_UNROLLED
      for (Index j = 0; j < kVectors; ++j) Store(partial + j * kLanes, sums[j]);
    }
  }
}

/// The kPanels panels from `first` on, through the whole depth.
template <int kPanels>
void MultiplySparsePanels(const Product& product, std::span<const float* const> rows, Index first,
                          const Output& output) {
  alignas(64) float partial[kMostSparseRows * kPanels * kPanel];
  const Index pitch = product.panel_pitch;
  const Index rest = product.columns - first * kPanel;
  const Index columns = std::min(rest, kPanels * kPanel);
  const float* const start = product.b.data + first * pitch;
  const float* const end = start + std::ssize(product.run_offsets) * product.run_length * kPanel;
  // After the last panels, the next rows will want the first.
  const float* const next_start = columns < rest ? start + kPanels * pitch : product.b.data;
  const float* b = start;
  for (const Index run : product.run_offsets) {
    for (Index k = 0; k < product.run_length; k += kSparseDepth) {
      const Index depths = std::min(kSparseDepth, product.run_length - k);
      const float* const next = b + depths * kPanel;
      MultiplySparseBlock<kPanels>(
          rows, {run + k, depths, b, next == end ? next_start : next, b == start, next == end},
          pitch, columns, partial, output);
      b = next;
    }
  }
  if (columns < kPanels * kPanel) {
    FinishStored({partial, kPanels * kPanel}, std::ssize(rows) - 2, columns, output);
  }
}

void MultiplySparse(const Product& product, const Output& output) {
  const Index panels = CeilDiv(product.columns, kPanel);
  for (Index row = 0; row < product.rows; row += kMostSparseRows) {
    const float* rows[kMostSparseRows + 2];
    const Index count = std::min(kMostSparseRows, product.rows - row) + 2;
    for (Index i = 0; i < count; ++i) rows[i] = product.RowOfA(std::min(row + i, product.rows - 1));
    for (Index first = 0, size = 0; first < panels; first += size) {
      size = CeilDiv(panels - first, CeilDiv(panels - first, kMostSparsePanels));
      WithCount<kMostSparsePanels - kFewestSparsePanels + 1>(
          size - kFewestSparsePanels + 1, [&]<int kCount>(Count<kCount>) {
            MultiplySparsePanels<kCount + kFewestSparsePanels - 1>(
                product, std::span(rows, count), first, output.From(row, first * kPanel));
          });
    }
  }
  FinishGate(output, product.rows, product.columns);
}
