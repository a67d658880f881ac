// Activations that are a curve of x, or x times one.

/// The vectors that go through a long function together.
constexpr int kBundle = 4;
using Bundle = Vector[kBundle];

/// Replaces each t by 1 + erf(t), with all its digits where that is small.
void OnePlusErf(Bundle& t) {
  Bundle complement;
  CAFFE_UNROLLED
  for (int i = 0; i < kBundle; ++i) complement[i] = Min(Splat(kErfRange), Abs(t[i]));
  EvaluatePolynomial(kErfFit, complement);
  CAFFE_UNROLLED
  for (int i = 0; i < kBundle; ++i) complement[i] *= Abs(t[i]) * -kLog2E;
  RaiseTwo(complement);
  CAFFE_UNROLLED
  for (int i = 0; i < kBundle; ++i) t[i] = t[i] < 0 ? complement[i] : 2 - complement[i];
}

template <Gate::Curve kCurve>
void PassThroughGate(const Gate& gate, Bundle& x) {
  constexpr bool kIsLogistic = kCurve == Gate::Curve::kLogistic;
  constexpr float kUnit = kIsLogistic ? -kLog2E : 1;
  Bundle t;
  CAFFE_UNROLLED
  for (int i = 0; i < kBundle; ++i) {
    Vector slope = Splat(kUnit * gate.slope);
    if (kIsLogistic && gate.cubic != 0) slope += kUnit * gate.cubic * x[i] * x[i];
    t[i] = slope * x[i] + kUnit * gate.offset;
    x[i] = gate.multiplies_x ? gate.factor * x[i] : Splat(gate.factor);
  }
  if constexpr (kIsLogistic) RaiseTwo(t);
  if constexpr (kCurve == Gate::Curve::kErf) OnePlusErf(t);
  CAFFE_UNROLLED
  for (int i = 0; i < kBundle; ++i) {
    if constexpr (kCurve == Gate::Curve::kClamp) t[i] = Clamped(t[i], gate.low, gate.high);
    x[i] = kIsLogistic ? x[i] / (1 + t[i]) : x[i] * t[i];
  }
}

/// A bundle takes a vector from each of four rows. Beyond the last row it takes that one again.
template <Gate::Curve kCurve>
[[gnu::noinline, gnu::flatten]] void GateRows(const Gate& given, Rows<const float> x, Index rows,
                                              Index columns, Rows<float> y) {
  const Gate gate = given;  // No store can change a copy.
  for (Index first = 0; first < rows; first += kBundle) {
    const auto row = [&](int i) { return std::min(first + i, rows - 1); };
    ForEachVector(columns, [&](Index column, auto lanes) {
      Bundle values;
      CAFFE_UNROLLED
      for (int i = 0; i < kBundle; ++i) values[i] = lanes.Get(x[row(i)] + column);
      PassThroughGate<kCurve>(gate, values);
      CAFFE_UNROLLED
      for (int i = 0; i < kBundle; ++i) lanes.Put(y[row(i)] + column, values[i]);
    });
  }
}

[[gnu::noinline]] void ApplyGate(const Gate& gate, Rows<const float> x, Index rows, Index columns,
                                 Rows<float> y) {
  using enum Gate::Curve;
  const auto apply = gate.curve == kLogistic ? GateRows<kLogistic>
                     : gate.curve == kErf    ? GateRows<kErf>
                                             : GateRows<kClamp>;
  if (rows > 1 && (x.pitch != columns || y.pitch != columns))
    return apply(gate, x, rows, columns, y);
  // One long run is cut into rows that fill whole bundles, and a rest.
  const Index count = rows * columns;
  const Index part = count / (Index{kBundle} * kLanes) * kLanes;
  const Index done = kBundle * part;
  if (part > 0) apply(gate, {x.data, part}, kBundle, part, {y.data, part});
  if (done < count) apply(gate, {x.data + done, 0}, 1, count - done, {y.data + done, 0});
}

/// Applies the output's gate, if any, to results that have just been stored.
void FinishGate(const Output& output, Index rows, Index columns) {
  if (!output.gate) return;
  ApplyGate(*output.gate, {output.result.data, output.result.pitch}, rows, columns, output.result);
}
