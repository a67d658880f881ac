// The primitives of formulas, and the functions that they share with other loops.

constexpr float kLog2E = 1.44269504F;

/// exp(x) = 2^power * (1 + fraction).
struct SplitExponential {
  Integers power;
  Vector fraction;
};

SplitExponential SplitExp(Vector x) {
  constexpr float kRounder = 0x1.8p23F;     // A sum with it has an integer in its low bits.
  constexpr float kLn2High = 0.693359375F;  // Short enough for exact multiples.
  constexpr float kLn2Low = -2.12194440e-4F;
  const Vector shifted = x * kLog2E + kRounder;
  const Vector power = shifted - kRounder;
  const Vector rest = x - power * kLn2High - power * kLn2Low;
  // Taylor's series of exp(rest) - 1, whose next term is below a tenth of a rounding.
  Vector series = Splat(1.0F / 5040);
  CAFFE_UNROLLED
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2}) {
    series = series * rest + term;
  }
  return {reinterpret_cast<Integers>(shifted) - reinterpret_cast<Integers>(Splat(kRounder)),
          rest + rest * rest * series};
}

Vector PowerOfTwo(Integers power) { return reinterpret_cast<Vector>((power + 127) << 23); }
Vector Clamped(Vector x, float low, float high) { return Min(Splat(high), Max(Splat(low), x)); }

Vector Exp(Vector x) {
  const auto [power, fraction] = SplitExp(Clamped(x, -105, 90));
  // In two steps, which reach both infinity and the subnormal numbers.
  return (1 + fraction) * PowerOfTwo(power >> 1) * PowerOfTwo(power - (power >> 1));
}

/// exp(x) - 1, for uses that do not tell x beyond 20 from 20.
Vector BoundedExpm1(Vector x) {
  const auto [power, fraction] = SplitExp(Clamped(x, -20, 20));
  return PowerOfTwo(power) * fraction + (PowerOfTwo(power) - 1);
}

Vector Tanh(Vector x) {
  const Vector growth = BoundedExpm1(2 * x);
  return growth / (growth + 2);
}

Vector Abs(Vector x) { return reinterpret_cast<Vector>(reinterpret_cast<Integers>(x) & INT32_MAX); }

/// erf(t) = 1 - exp(-t * p(t)), where p is a minimax fit up to kErfRange. Beyond that, erf rounds
/// to 1. The highest power comes first.
constexpr float kErfFit[] = {4.07080188e-5F,  -3.810013e-4F, 1.25174853e-3F, 2.05713484e-4F,
                             -1.93217136e-2F, 0.102814414F,  0.636616468F,   1.12837923F};
constexpr float kErfRange = 4;

/// Replaces each of some vectors by a polynomial's value there. They go through each step together,
/// as one alone would leave the processor waiting for its last result.
template <int kCount, int kTerms>
void EvaluatePolynomial(const float (&terms)[kTerms], Vector (&x)[kCount]) {
  Vector sums[kCount];
  CAFFE_UNROLLED
  for (int i = 0; i < kCount; ++i) sums[i] = Splat(terms[0]);
  CAFFE_UNROLLED
  for (int k = 1; k < kTerms; ++k) {
    CAFFE_UNROLLED
    for (int i = 0; i < kCount; ++i) sums[i] = MultiplyAdd(sums[i], x[i], Splat(terms[k]));
  }
  CAFFE_UNROLLED
  for (int i = 0; i < kCount; ++i) x[i] = sums[i];
}

/// Replaces each x by 2^x. That is infinite from 127.5 up, and 0 from -126.5 down.
template <int kCount>
void RaiseTwo(Vector (&x)[kCount]) {
  // A minimax fit on [-1/2, 1/2], within 1e-7.
  constexpr float kFit[] = {1.32647273e-3F, 9.67151299e-3F, 5.55073358e-2F,
                            0.240222424F,   0.693147004F,   1};
  constexpr float kRounder = 0x1.8p23F + 127;  // A sum with it has an exponent in its low bits.
  Vector powers[kCount];
  CAFFE_UNROLLED
  for (int i = 0; i < kCount; ++i) {
    const Vector bounded = Clamped(x[i], -127, 128);
    const Vector shifted = bounded + kRounder;
    powers[i] = reinterpret_cast<Vector>(reinterpret_cast<Naturals>(shifted) << 23);
    x[i] = bounded - (shifted - kRounder);
  }
  EvaluatePolynomial(kFit, x);
  CAFFE_UNROLLED
  for (int i = 0; i < kCount; ++i) x[i] *= powers[i];
}

Vector Erf(Vector x) {
  const Vector t = Min(Splat(kErfRange), Abs(x));
  Vector p[] = {t};
  EvaluatePolynomial(kErfFit, p);
  const Vector negated = BoundedExpm1(-t * p[0]);
  return x < 0 ? negated : -negated;
}

[[gnu::flatten]] void EvaluateInVectors(const PrimitiveCall<float>& call) {
  const float* const a = call.arguments[0];
  const float* const b = call.arguments[1];
  const float* const c = call.arguments[2];
  float* const result = call.result;
  const Index count = call.count;
  const auto apply = [=](const auto& function, const auto*... arguments) {
    // Several vectors at a time, for the cheap primitives' loops and the long ones' latencies.
    constexpr Index kStride = Index{4} * kLanes;
    Index done = 0;
    for (; done + kStride <= count; done += kStride) {
      CAFFE_UNROLLED
      for (Index i = 0; i < kStride; i += kLanes) {
        Store(result + done + i, function(Load(arguments + done + i)...));
      }
    }
    ForEachVector(count - done, [=](Index i, auto lanes) {
      lanes.Put(result + done + i, function(lanes.Get(arguments + done + i)...));
    });
  };
  switch (call.primitive) {
    case Primitive::kAdd:
      return apply([=](Vector x, Vector y) { return x + y; }, a, b);
    case Primitive::kSubtract:
      return apply([=](Vector x, Vector y) { return x - y; }, a, b);
    case Primitive::kMultiply:
      return apply([=](Vector x, Vector y) { return x * y; }, a, b);
    case Primitive::kDivide:
      return apply([=](Vector x, Vector y) { return x / y; }, a, b);
    case Primitive::kMultiplyAdd:
      return apply([=](Vector x, Vector y, Vector z) { return MultiplyAdd(x, y, z); }, a, b, c);
    // NOLINTBEGIN(misc-redundant-expression): NaN alone differs from itself.
    case Primitive::kMax:
      return apply([=](Vector x, Vector y) { return y != y ? y : Max(y, x); }, a, b);
    case Primitive::kMin:
      return apply([=](Vector x, Vector y) { return y != y ? y : Min(y, x); }, a, b);
    // NOLINTEND(misc-redundant-expression)
    case Primitive::kGreater:
      return apply([=](Vector x, Vector y) { return x > y ? Splat(1) : Vector{}; }, a, b);
    case Primitive::kEqual:
      return apply([=](Vector x, Vector y) { return x == y ? Splat(1) : Vector{}; }, a, b);
    case Primitive::kAbs:
      return apply([=](Vector x) { return Abs(x); }, a);
    case Primitive::kErf:
      return apply([=](Vector x) { return Erf(x); }, a);
    case Primitive::kSelect:
      return apply([=](Vector x, Vector y, Vector z) { return x != 0 ? y : z; }, a, b, c);
    case Primitive::kSqrt:
      return apply([=](Vector x) { return Sqrt(x); }, a);
    case Primitive::kExp:
      return apply([=](Vector x) { return Exp(x); }, a);
    case Primitive::kExpm1:
      return apply([=](Vector x) { return x > 20 ? Exp(x) : BoundedExpm1(x); }, a);
    case Primitive::kTanh:
      return apply([=](Vector x) { return Tanh(x); }, a);
    default:
      return Evaluate(call);
  }
}
