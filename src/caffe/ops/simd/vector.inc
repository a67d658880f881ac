// What all the kernels are written with.

constexpr int kLanes = sizeof(Vector) / sizeof(float);
constexpr Index kPanel = Index{2} * kLanes;

using Naturals = std::uint32_t __attribute__((vector_size(sizeof(Vector))));
using Bytes = std::int8_t __attribute__((vector_size(kLanes)));
struct [[gnu::packed]] UnalignedVector {
  Vector value;
};

Vector Splat(float value) { return value - Vector{}; }
Vector Load(const float* from) { return reinterpret_cast<const UnalignedVector*>(from)->value; }
// NOLINTNEXTLINE(readability-non-const-parameter): the check does not see through the cast.
void Store(float* to, Vector v) { reinterpret_cast<UnalignedVector*>(to)->value = v; }

Integers LaneNumbers() {
  Integers numbers = {};
  CAFFE_UNROLLED
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

/// The lanes of a vector that lie within a row: all of them, or the first few.
struct AllLanes {
  static constexpr int count = kLanes;
  Vector Get(const float* from) const { return Load(from); }
  void Put(float* to, Vector v) const { Store(to, v); }
  /// Gives the lanes beyond the row the value `other`.
  Vector Padded(Vector v, float /*other*/) const { return v; }
};
struct SomeLanes {
  int count;
  Vector Get(const float* from) const { return LoadFirst(from, count); }
  void Put(float* to, Vector v) const { StoreFirst(to, count, v); }
  Vector Padded(Vector v, float other) const { return LaneNumbers() < count ? v : Splat(other); }
};

/// Calls `body(first, lanes)` for each vector of a row of `count` floats.
template <typename Body>
void ForEachVector(Index count, const Body& body) {
  Index first = 0;
  for (; first + kLanes <= count; first += kLanes) body(first, AllLanes{});
  if (first < count) body(first, SomeLanes{static_cast<int>(count - first)});
}

template <Vector (*kCombine)(Vector, Vector)>
float AcrossLanes(Vector v) {
  CAFFE_UNROLLED
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    v = kCombine(v, Permute(v, LaneNumbers() ^ distance));
  }
  return v[0];
}

Vector Plus(Vector a, Vector b) { return a + b; }

template <int kValue>
using Count = std::integral_constant<int, kValue>;

/// Calls `body` with `count`, from 1 to kMost, as a constant.
template <int kMost, typename Body>
void WithCount(Index count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return WithCount<kMost - 1>(count, body);
  }
  body(Count<kMost>{});
}

/// Rows cut into the fewest tiles, as evenly as can be: a tile of very few rows is slow.
class RowTiles {
 public:
  explicit RowTiles(Index rows)
      : count_(CeilDiv(rows, kTileRows)), least_(rows / count_), longer_(rows % count_) {}

  Index count() const { return count_; }

  /// Calls `body(first, tiles, size)` for the tiles of each size, which is a constant.
  template <typename Body>
  void ForEachSize(const Body& body) const {
    for (Index tile = 0, first = 0; tile < count_;) {
      const Index size = least_ + (tile < longer_ ? 1 : 0);
      const Index tiles = (tile < longer_ ? longer_ : count_) - tile;
      WithCount<kTileRows>(size, [&](auto constant) { body(first, tiles, constant); });
      tile += tiles;
      first += tiles * size;
    }
  }

  /// Calls `body(first, size)` for each tile.
  template <typename Body>
  void ForEach(const Body& body) const {
    ForEachSize([&](Index first, Index tiles, auto size) {
      for (Index tile = 0; tile < tiles; ++tile) body(first + tile * size, size);
    });
  }

 private:
  Index count_;
  Index least_;
  Index longer_;
};

/// Calls `visit(i, address)` for some rows of a matrix, from `row` and `column` on.
template <int kRows, typename T, typename Visit>
void ForEachRow(Rows<T> matrix, Index row, Index column, const Visit& visit) {
  T* address = matrix[row] + column;
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i, address += matrix.pitch) {
    // Or the compiler would work out all the addresses early, and spill them.
    asm volatile("" : "+r"(address));
    visit(i, address);
  }
}

/// Stores tiles of sums to an Output, whose gate is left to FinishGate. It is made once for many
/// tiles, as a shallow one takes little longer than it does to look through an Output.
class Finisher {
 public:
  explicit Finisher(const Output& output)
      : result_(output.result),
        residual_(output.residual),
        scale_(output.scale),
        shift_(output.shift),
        relu_(output.relu),
        rectifies_(relu_.slope == 0),
        leaks_(relu_.slope != 0 && relu_.slope != 1),
        has_ceiling_(relu_.ceiling < Relu{}.ceiling) {}

  /// Fetches the memory of a tile that is about to be worked out.
  template <int kRows>
  void Fetch(Index row, Index column) const {
    const auto fetch = [](int /*row*/, const float* address) { __builtin_prefetch(address); };
    ForEachRow<kRows>(result_, row, column, fetch);
    if (residual_.data != nullptr) ForEachRow<kRows>(residual_, row, column, fetch);
  }

  /// The sums go by row and are `kVectors` wide, from `row` and `column` on.
  template <int kVectors = 1, int kCount, typename Lanes>
  void Finish(Index row, Index column, Lanes lanes, Vector (&sums)[kCount]) const {
    ScaleAndShift<kVectors>(column, lanes, sums);
    if (residual_.data != nullptr) {
      ForEachRow<kCount / kVectors>(residual_, row, column, [&](Index i, const float* from) {
        CAFFE_UNROLLED
        for (Index j = 0; j < kVectors; ++j) sums[i * kVectors + j] += lanes.Get(from + j * kLanes);
      });
    }
    ApplyRelu(sums);
    ForEachRow<kCount / kVectors>(result_, row, column, [&](Index i, float* to) {
      CAFFE_UNROLLED
      for (Index j = 0; j < kVectors; ++j) lanes.Put(to + j * kLanes, sums[i * kVectors + j]);
    });
  }

 private:
  template <int kVectors, int kCount, typename Lanes>
  void ScaleAndShift(Index column, Lanes lanes, Vector (&sums)[kCount]) const {
    if (scale_ != nullptr) {
      CAFFE_UNROLLED
      for (Index j = 0; j < kVectors; ++j) {
        const Index at = column + j * kLanes;
        const Vector scale = lanes.Get(scale_ + at);
        const Vector shift = shift_ != nullptr ? lanes.Get(shift_ + at) : Vector{};
        CAFFE_UNROLLED
        for (Index i = j; i < kCount; i += kVectors) sums[i] = MultiplyAdd(sums[i], scale, shift);
      }
    } else if (shift_ != nullptr) {
      CAFFE_UNROLLED
      for (Index i = 0; i < kCount; ++i)
        sums[i] += lanes.Get(shift_ + column + i % kVectors * kLanes);
    }
  }

  template <int kCount>
  void ApplyRelu(Vector (&sums)[kCount]) const {
    if (rectifies_) {
      CAFFE_UNROLLED
      for (int i = 0; i < kCount; ++i) sums[i] = Max(Vector{}, sums[i]);
    } else if (leaks_) {
      CAFFE_UNROLLED
      for (int i = 0; i < kCount; ++i)
        sums[i] = Max(Vector{}, sums[i]) + relu_.slope * Min(Vector{}, sums[i]);
    }
    if (has_ceiling_) {
      CAFFE_UNROLLED
      for (int i = 0; i < kCount; ++i) sums[i] = Min(Splat(relu_.ceiling), sums[i]);
    }
  }

  Rows<float> result_;
  Rows<const float> residual_;
  const float* scale_;
  const float* shift_;
  Relu relu_;
  bool rectifies_;
  bool leaks_;
  bool has_ceiling_;
};

/// For sums that lie in memory.
[[gnu::noinline, gnu::flatten]] void FinishStored(Rows<const float> sums, Index rows, Index columns,
                                                  const Output& output) {
  const Finisher finisher(output);
  for (Index first = 0; first < rows; first += kTileRows) {
    WithCount<kTileRows>(rows - first, [&]<int kCount>(Count<kCount>) {
      ForEachVector(columns, [&](Index c, auto lanes) {
        Vector tile[kCount];
        ForEachRow<kCount>(sums, first, c,
                           [&](int i, const float* sum) { tile[i] = lanes.Get(sum); });
        finisher.Finish(first, c, lanes, tile);
      });
    });
  }
}

/// Stores only the first rows and columns of a tile.
template <int kVectors, int kCount>
void FinishPart(const Output& output, Index rows, Index columns, const Vector (&sums)[kCount]) {
  float stored[kCount * kLanes];
  CAFFE_UNROLLED
  for (Index i = 0; i < kCount; ++i) Store(stored + i * kLanes, sums[i]);
  FinishStored({stored, Index{kVectors} * kLanes}, rows, columns, output);
}
