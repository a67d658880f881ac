// Softmax and normalisation.

/// The sum of `term(x)` over a row. `term` replaces an array of vectors, and is told where they
/// start and which of their lanes count. Short runs add up in float, and their sums in double.
template <typename Term>
double SumAlong(const float* x, Index length, const Term& term) {
  constexpr Index kStride = Index{kBundle} * kLanes;
  constexpr Index kRun = 32 * kStride;
  double total = 0;
  for (Index i = 0; i < length;) {
    const Index last = std::min(i + kRun, length);
    Vector sum = {};
    for (; i + kStride <= last; i += kStride) {
      Bundle values;
      CAFFE_UNROLLED
      for (Index j = 0; j < kBundle; ++j) values[j] = Load(x + i + j * kLanes);
      term(values, i, AllLanes{});
      sum += (values[0] + values[1]) + (values[2] + values[3]);
    }
    ForEachVector(last - i, [&](Index j, auto lanes) {
      Vector values[] = {lanes.Get(x + i + j)};
      term(values, i + j, lanes);
      sum += lanes.Padded(values[0], 0);
    });
    total += AcrossLanes<Plus>(sum);
    i = last;
  }
  return total;
}

constexpr float kNoScore = -std::numeric_limits<float>::infinity();

[[gnu::flatten]] SoftmaxTerms SoftmaxRow(const float* x, Index length, float* y) {
  Vector largest = Splat(kNoScore);
  ForEachVector(length, [&](Index i, auto lanes) {
    largest = Max(lanes.Padded(lanes.Get(x + i), kNoScore), largest);
  });
  float shift = AcrossLanes<Max>(largest);
  if (shift == kNoScore) shift = 0;
  const double sum =
      SumAlong(x, length, [&]<int kCount>(Vector(&values)[kCount], Index first, auto lanes) {
        CAFFE_UNROLLED
        for (int i = 0; i < kCount; ++i) values[i] = (values[i] - shift) * kLog2E;
        RaiseTwo(values);
        CAFFE_UNROLLED
        for (Index j = 0; j < kCount; ++j) lanes.Put(y + first + j * kLanes, values[j]);
      });
  const float factor = 1 / static_cast<float>(sum);
  ForEachVector(length, [&](Index i, auto lanes) { lanes.Put(y + i, lanes.Get(y + i) * factor); });
  return {shift, factor};
}

[[gnu::flatten]] void SoftmaxColumns(Rows<const float> x, Index rows, Index columns,
                                     Rows<float> y) {
  ForEachVector(columns, [&](Index c, auto lanes) {
    Vector largest = Splat(kNoScore);
    for (Index row = 0; row < rows; ++row) largest = Max(lanes.Get(x[row] + c), largest);
    Vector sum = {};
    Vector lost = {};  // Kahan's compensation, for long columns.
    for (Index row = 0; row < rows; ++row) {
      Vector value[] = {(lanes.Get(x[row] + c) - largest) * kLog2E};
      RaiseTwo(value);
      lanes.Put(y[row] + c, value[0]);
      const Vector term = value[0] + lost;
      const Vector next = sum + term;
      lost = term - (next - sum);
      sum = next;
    }
    const Vector factor = 1 / sum;
    for (Index row = 0; row < rows; ++row) lanes.Put(y[row] + c, lanes.Get(y[row] + c) * factor);
  });
}

[[gnu::flatten]] void NormalizeRow(const RowScaling& scaling, const float* x, float* y,
                                   float* statistics) {
  const Index length = scaling.length;
  const auto count = static_cast<double>(length);
  const auto as_they_are = [](auto& /*values*/, Index /*first*/, auto /*lanes*/) {};
  const float mean =
      scaling.centres ? static_cast<float>(SumAlong(x, length, as_they_are) / count) : 0;
  const double squares = SumAlong(
      x, length, [&]<int kCount>(Vector(&values)[kCount], Index /*first*/, auto /*lanes*/) {
        CAFFE_UNROLLED
        for (int i = 0; i < kCount; ++i) values[i] = (values[i] - mean) * (values[i] - mean);
      });
  const auto inverse = static_cast<float>(1 / std::sqrt(squares / count + scaling.epsilon));
  statistics[0] = mean;
  statistics[1] = inverse;
  ForEachVector(length, [&](Index i, auto lanes) {
    Vector value = (lanes.Get(x + i) - mean) * inverse;
    if (scaling.factors != nullptr) value *= lanes.Get(scaling.factors + i);
    if (scaling.offsets != nullptr) value += lanes.Get(scaling.offsets + i);
    lanes.Put(y + i, value);
  });
}
