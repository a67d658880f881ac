// Winograd's transforms, from the Toom-Cook method. A filter, or a result's gradient, is a
// polynomial that is evaluated at 0, at pairs of points +p and -p, and at infinity.

template <int kSide>
struct WinogradPoints;

template <>
struct WinogradPoints<4> {
  static constexpr float kPairs[] = {1};
  /// One over the product of a point's differences from the other finite points.
  static constexpr float kWeights[] = {-1, 0.5F, 0.5F, 1};

  /// Each point's row holds the coefficients of the product of (x - p) over the other finite
  /// points.
  static void FromImage(const Vector (&d)[4], Vector (&to)[4]) {
    to[0] = d[2] - d[0];
    to[1] = d[2] + d[1];
    to[2] = d[2] - d[1];
    to[3] = d[3] - d[1];
  }
};

template <>
struct WinogradPoints<6> {
  // Nearly reciprocal points lose fewer digits than 1 and 2, and these have exact powers.
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;
  static constexpr float kPairs[] = {kA, kB};
  static constexpr float kWeightOfA = 1 / (2 * kAA * (kAA - kBB));
  static constexpr float kWeightOfB = 1 / (2 * kBB * (kBB - kAA));
  static constexpr float kWeights[] = {1 / (kAA * kBB), kWeightOfA, kWeightOfA,
                                       kWeightOfB,      kWeightOfB, 1};

  static void FromImage(const Vector (&d)[6], Vector (&to)[6]) {
    const Vector even_a = d[4] - kBB * d[2];
    const Vector odd_a = d[3] - kBB * d[1];
    const Vector even_b = d[4] - kAA * d[2];
    const Vector odd_b = d[3] - kAA * d[1];
    to[0] = d[4] - (kAA + kBB) * d[2] + kAA * kBB * d[0];
    to[1] = even_a + kA * odd_a;
    to[2] = even_a - kA * odd_a;
    to[3] = even_b + kB * odd_b;
    to[4] = even_b - kB * odd_b;
    to[5] = d[5] - (kAA + kBB) * d[3] + kAA * kBB * d[1];
  }
};

/// The values of a polynomial at the points, times their weights if kWeighs.
template <bool kWeighs, int kTerms, int kSide>
void Evaluate(const Vector (&terms)[kTerms], Vector (&values)[kSide]) {
  values[0] = terms[0];
  values[kSide - 1] = terms[kTerms - 1];
  CAFFE_UNROLLED
  for (int pair = 0; pair < kSide / 2 - 1; ++pair) {
    const float point = WinogradPoints<kSide>::kPairs[pair];
    Vector halves[2] = {terms[0], point * terms[1]};
    float power = point;
    CAFFE_UNROLLED
    for (int i = 2; i < kTerms; ++i) halves[i % 2] += (power *= point) * terms[i];
    values[2 * pair + 1] = halves[0] + halves[1];
    values[2 * pair + 2] = halves[0] - halves[1];
  }
  CAFFE_UNROLLED
  for (int i = 0; i < kSide; ++i) values[i] *= kWeighs ? WinogradPoints<kSide>::kWeights[i] : 1;
}

/// The transpose of that map.
template <bool kWeighs, int kTerms, int kSide>
void Collect(const Vector (&values)[kSide], Vector (&terms)[kTerms]) {
  // Unlike 0, adding -0 changes nothing, and so costs nothing.
  CAFFE_UNROLLED
  for (Vector& term : terms) term = -Vector{};
  terms[0] = values[0] * (kWeighs ? WinogradPoints<kSide>::kWeights[0] : 1);
  terms[kTerms - 1] = values[kSide - 1];
  CAFFE_UNROLLED
  for (int pair = 0; pair < kSide / 2 - 1; ++pair) {
    const Vector halves[2] = {values[2 * pair + 1] + values[2 * pair + 2],
                              values[2 * pair + 1] - values[2 * pair + 2]};
    float factor = kWeighs ? WinogradPoints<kSide>::kWeights[2 * pair + 1] : 1;
    CAFFE_UNROLLED
    for (int i = 0; i < kTerms; ++i) {
      terms[i] += factor * halves[i % 2];
      factor *= WinogradPoints<kSide>::kPairs[pair];
    }
  }
}

/// Applies `map` down the columns of a square, and then along its rows. `get` takes a position in
/// the square, and `put` takes each finished row.
template <int kFrom, int kTo, typename Get, typename Map, typename Put>
void MapSquare(const Get& get, const Map& map, const Put& put) {
  Vector half_done[kTo][kFrom];
  CAFFE_UNROLLED
  for (int j = 0; j < kFrom; ++j) {
    Vector from[kFrom];
    Vector to[kTo];
    CAFFE_UNROLLED
    for (int i = 0; i < kFrom; ++i) from[i] = get(Index{i} * kFrom + j);
    map(from, to);
    CAFFE_UNROLLED
    for (int i = 0; i < kTo; ++i) half_done[i][j] = to[i];
  }
  CAFFE_UNROLLED
  for (Index i = 0; i < kTo; ++i) {
    Vector row[kTo];
    map(half_done[i], row);
    put(i, row);
  }
}

template <int kFrom, int kSide, typename Get, typename Map>
void MapToPoints(const Get& get, const Map& map, Rows<float> to) {
  MapSquare<kFrom, kSide>(get, map, [&](Index /*row*/, const Vector(&points)[kSide]) {
    CAFFE_UNROLLED
    for (const Vector& point : points) {
      Store(to.data, point);
      to = to.From(1);
    }
  });
}

/// For an image if kFrom is kSide, and else for a result's gradient.
template <int kFrom, int kSide>
[[gnu::flatten]] void TransformPixels(const float* const* pixels, Index channels, Rows<float> to) {
  const auto map = [](const Vector(&from)[kFrom], Vector(&points)[kSide]) {
    if constexpr (kFrom == kSide) {
      WinogradPoints<kSide>::FromImage(from, points);
    } else {
      Evaluate<false>(from, points);
    }
  };
  ForEachVector(channels, [&](Index c, auto lanes) {
    MapToPoints<kFrom, kSide>([&](Index i) { return lanes.Get(pixels[i] + c); }, map,
                              to.From(0, c));
  });
}

template <int kTaps, int kSide>
[[gnu::flatten]] void TransformFilters(const float* filters, Index depth, Rows<float> points) {
  for (Index d = 0; d < depth; ++d, filters += kPanel * kTaps * kTaps) {
    for (Index c = 0; c < kPanel; c += kLanes) {
      MapToPoints<kTaps, kSide>([&](Index i) { return Load(filters + i * kPanel + c); },
                                [](const auto& from, auto& to) { Evaluate<true>(from, to); },
                                points.From(0, d * kPanel + c));
    }
  }
}

template <int kTile, int kSide>
[[gnu::flatten]] void RestoreImage(Rows<const float> points, Index channels, Index rows,
                                   Index columns, Index width, const Output& output) {
  const Finisher finisher(output);
  ForEachVector(channels, [&](Index c, auto lanes) {
    Vector pixels[kTile][kTile];
    MapSquare<kSide, kTile>([&](Index i) { return Load(points[i] + c); },
                            [](const auto& from, auto& to) { Collect<false>(from, to); },
                            [&](Index i, const Vector(&row)[kTile]) {
                              CAFFE_UNROLLED
                              for (int j = 0; j < kTile; ++j) pixels[i][j] = row[j];
                            });
    for (Index i = 0; i < rows; ++i) {
      WithCount<kTile>(columns, [&]<int kCount>(Count<kCount>) {
        Vector row[kCount];
        CAFFE_UNROLLED
        for (int j = 0; j < kCount; ++j) row[j] = pixels[i][j];
        finisher.Finish(i * width, c, lanes, row);
      });
    }
  });
  for (Index i = 0; i < rows; ++i) FinishGate(output.From(i * width, 0), columns, channels);
}

template <int kTaps, int kSide>
[[gnu::flatten]] void RestoreFilters(Rows<const float> points, Index depth, float* filters) {
  for (Index d = 0; d < depth; ++d, filters += kPanel * kTaps * kTaps) {
    for (Index c = 0; c < kPanel; c += kLanes) {
      MapSquare<kSide, kTaps>([&](Index i) { return Load(points[i] + d * kPanel + c); },
                              [](const auto& from, auto& to) { Collect<true>(from, to); },
                              [&](Index i, const Vector(&row)[kTaps]) {
                                CAFFE_UNROLLED
                                for (int j = 0; j < kTaps; ++j) {
                                  float* const tap = filters + (i * kTaps + j) * kPanel + c;
                                  Store(tap, Load(tap) + row[j]);
                                }
                              });
    }
  }
}

template <int kTile, int kTaps, int kSide = kTile + kTaps - 1>
constexpr WinogradForm kWinogradForm = {
    .tile = kTile,
    .taps = kTaps,
    .transform_image = TransformPixels<kSide, kSide>,
    .transform_gradient = TransformPixels<kTile, kSide>,
    .transform_filters = TransformFilters<kTaps, kSide>,
    .restore_image = RestoreImage<kTile, kSide>,
    .restore_filters = RestoreFilters<kTaps, kSide>,
};
