// What all the kernels are written with.

constexpr int kLanes = sizeof(Vector) / sizeof(float);
constexpr Index kPanel = Index{2} * kLanes;

/// What a comparison gives, too: -1 where it holds.
using Integers = std::int32_t __attribute__((vector_size(sizeof(Vector))));
using Bytes = std::int8_t __attribute__((vector_size(kLanes)));
struct [[gnu::packed]] UnalignedVector {
  Vector value;
};

Vector Splat(float value) { return value - Vector{}; }
Vector Load(const float* from) { return reinterpret_cast<const UnalignedVector*>(from)->value; }
// NOLINTNEXTLINE(readability-non-const-parameter): the check does not see through the cast.
void Store(float* to, Vector v) { reinterpret_cast<UnalignedVector*>(to)->value = v; }

/// The lanes of a vector that lie within a row: all of them, or the first few.
struct AllLanes {
  static constexpr int count = kLanes;
  Vector Get(const float* from) const { return Load(from); }
  void Put(float* to, Vector v) const { Store(to, v); }
};
struct SomeLanes {
  int count;
  Vector Get(const float* from) const { return LoadFirst(from, count); }
  void Put(float* to, Vector v) const { StoreFirst(to, count, v); }
};

/// Calls `body(first, lanes)` for each vector of a row of `count` floats.
template <typename Body>
void ForEachVector(Index count, const Body& body) {
  Index first = 0;
  for (; first + kLanes <= count; first += kLanes) body(first, AllLanes{});
  if (first < count) body(first, SomeLanes{static_cast<int>(count - first)});
}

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

  /// Calls `body(first, size)`, with the size as a constant.
  template <typename Body>
  void ForEach(const Body& body) const {
    for (Index tile = 0, first = 0; tile < count_; ++tile) {
      const Index size = least_ + (tile < longer_ ? 1 : 0);
      WithCount<kTileRows>(size, [&](auto constant) { body(first, constant); });
      first += size;
    }
  }

 private:
  Index count_;
  Index least_;
  Index longer_;
};

Vector Bent(Bend bend, Vector v) {
  return Min(Splat(bend.ceiling), Max(Vector{}, v) + bend.slope * Min(Vector{}, v));
}

/// Stores the sums of one vector of columns, for the rows from `row` on.
template <int kRows, typename Lanes>
void Finish(const Output& output, Index row, Index column, Lanes lanes, Vector (&sums)[kRows]) {
  if (output.scale != nullptr || output.shift != nullptr) {
    const Vector scale = output.scale != nullptr ? lanes.Get(output.scale + column) : Splat(1);
    const Vector shift = output.shift != nullptr ? lanes.Get(output.shift + column) : Vector{};
    CAFFE_UNROLLED
    for (Vector& sum : sums) sum = sum * scale + shift;
  }
  if (output.residual.data != nullptr) {
    CAFFE_UNROLLED
    for (int i = 0; i < kRows; ++i) sums[i] += lanes.Get(output.residual[row + i] + column);
  }
  if (output.bend.slope == 0) {
    const Vector ceiling = Splat(output.bend.ceiling);
    CAFFE_UNROLLED
    for (Vector& sum : sums) sum = Min(ceiling, Max(Vector{}, sum));
  } else if (!output.bend.is_identity()) {
    CAFFE_UNROLLED
    for (Vector& sum : sums) sum = Bent(output.bend, sum);
  }
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) lanes.Put(output.result[row + i] + column, sums[i]);
}
