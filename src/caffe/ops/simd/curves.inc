// Activations that are built on the exponential.

/// exp(x) = 2^power * (1 + fraction).
struct SplitExponential {
  Integers power;
  Vector fraction;
};

SplitExponential SplitExp(Vector x) {
  constexpr float kRounder = 0x1.8p23F;  // A sum with it has an integer in its low bits.
  constexpr float kLog2E = 1.44269504F;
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

Vector Logistic(Vector x) { return 1 / (1 + Exp(-x)); }

[[gnu::flatten]] void ApplyCurve(Curve curve, float a, std::span<const float> x,
                                 const float* factors, float* y) {
  const auto apply = [&](const auto& function) {
    ForEachVector(std::ssize(x), [&](Index i, auto lanes) {
      const Vector value = function(lanes.Get(&x[i]));
      lanes.Put(y + i, factors == nullptr ? value : value * lanes.Get(factors + i));
    });
  };
  switch (curve) {
    case Curve::kSigmoid:
      return apply([=](Vector v) { return Logistic(v); });
    case Curve::kTanh:
      return apply([=](Vector v) {
        const Vector growth = BoundedExpm1(2 * v);
        return growth / (growth + 2);
      });
    case Curve::kElu:
      return apply([=](Vector v) { return v > 0 ? v : a * BoundedExpm1(v); });
    case Curve::kEluSlope:
      return apply([=](Vector v) { return v > 0 ? Splat(1) : a * Exp(v); });
    case Curve::kSwish:
      return apply([=](Vector v) { return v * Logistic(a * v); });
    case Curve::kSwishSlope:
      return apply([=](Vector v) {
        const Vector gate = Logistic(a * v);
        return gate + a * v * gate * (1 - gate);
      });
  }
}
