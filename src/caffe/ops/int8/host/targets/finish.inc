// The epilogue, a panel at a time.

/// Adding it rounds a small number to an integer, which the lowest bits of the sum then hold.
constexpr float kRounder = 0x1.8p23F;
constexpr std::int32_t kRounderBits = 0x4b400000;

struct VectorSteps {
  explicit VectorSteps(const Finish::Steps& steps)
      : scale(Splat(steps.scale)),
        inverse(Splat(steps.inverse)),
        low(Splat(steps.low)),
        high(Splat(steps.high)),
        zero_point(steps.zero_point + Words{}),
        to_bytes(steps.zero_point - kRounderBits + Words{}),
        is_used(steps.is_used != 0) {}

  Reals PlusRounder(Reals v) const { return Clamp(v * inverse, low, high) + kRounder; }
  Words BytesOf(Reals v) const { return (Words)PlusRounder(v) + to_bytes; }
  Reals Rounded(Reals v) const { return Fma(PlusRounder(v) - kRounder, scale, Reals{}); }
  Reals RealsOf(const std::uint8_t* bytes) const {
    return Fma(ToReals(LoadBytes(bytes) - zero_point), scale, Reals{});
  }

  Reals scale;
  Reals inverse;
  Reals low;
  Reals high;
  Words zero_point;
  Words to_bytes;
  bool is_used;
};

class Finisher {
 public:
  explicit Finisher(const Target& target)
      : early_(target.finish.early),
        added_(target.finish.residual),
        result_(target.finish.result),
        residual_(target.residual),
        bytes_(target.bytes),
        reals_(target.reals) {}

  /// The first `count` of these, as the elements from `at` on.
  [[gnu::always_inline]] void Put(Reals first, Reals second, Index at, Index count) const {
    if (count == kPanel) return PutPanel(first, second, residual_, bytes_, reals_, at);
    PutPart(first, second, at, count);
  }

 private:
  [[gnu::always_inline]] void PutPanel(Reals first, Reals second, const std::uint8_t* residual,
                                       std::uint8_t* bytes, float* reals, Index at) const {
    if (early_.is_used) {
      first = early_.Rounded(first);
      second = early_.Rounded(second);
    }
    if (added_.is_used) {
      first += added_.RealsOf(residual + at);
      second += added_.RealsOf(residual + at + kLanes);
    }
    if (result_.is_used) {
      return StoreBytes(bytes + at, result_.BytesOf(first), result_.BytesOf(second));
    }
    Store(reals + at, first);
    Store(reals + at + kLanes, second);
  }

  [[gnu::noinline]] void PutPart(Reals first, Reals second, Index at, Index count) const {
    std::uint8_t bytes[kPanel] = {};
    float reals[kPanel];
    if (added_.is_used) std::memcpy(bytes, residual_ + at, count);
    PutPanel(first, second, bytes, bytes, reals, 0);
    if (result_.is_used) {
      std::memcpy(bytes_ + at, bytes, count);
    } else {
      std::memcpy(reals_ + at, reals, count * sizeof(float));
    }
  }

  const VectorSteps early_;
  const VectorSteps added_;
  const VectorSteps result_;
  const std::uint8_t* const residual_;
  std::uint8_t* const bytes_;
  float* const reals_;
};

[[gnu::flatten]] void FinishSums(const std::int32_t* sums, std::span<const Index> pixels,
                                 const Columns& columns, const Target& target) {
  const auto [first, count, pitch, all_factors, all_offsets] = columns;
  float copies[2][kPanel];
  const float* const factors = WholePanel(all_factors + first, count, copies[0]);
  const float* const offsets = WholePanel(all_offsets + first, count, copies[1]);
  const Reals factor[] = {Load<Reals>(factors), Load<Reals>(factors + kLanes)};
  const Reals offset[] = {Load<Reals>(offsets), Load<Reals>(offsets + kLanes)};
  const auto for_each_pixel = [&, first = first, pitch = pitch](const auto& put) {
    for (const Index pixel : pixels) {
      if (pixel >= 0) {
        put(Fma(ToReals(Load<Words>(sums)), factor[0], offset[0]),
            Fma(ToReals(Load<Words>(sums + kLanes)), factor[1], offset[1]), pixel * pitch + first);
      }
      sums += kPanel;
    }
  };
  const auto& [early, residual, result] = target.finish;
  if (count == kPanel && early.is_used == 0 && residual.is_used == 0 && result.is_used != 0) {
    // The usual case has all that it needs in registers.
    const VectorSteps steps(result);
    std::uint8_t* const bytes = target.bytes;
    return for_each_pixel([&](Reals low, Reals high, Index at) {
      StoreBytes(bytes + at, steps.BytesOf(low), steps.BytesOf(high));
    });
  }
  const Finisher finisher(target);
  for_each_pixel(
      [&, count = count](Reals low, Reals high, Index at) { finisher.Put(low, high, at, count); });
}

void ConvertElements(const float* reals, const std::uint8_t* bytes, const Quantization& from,
                     Index first, Index last, const Target& target) {
  const Finisher finisher(target);
  const VectorSteps source({.scale = from.scale, .zero_point = from.zero_point});
  float last_reals[kPanel];
  std::uint8_t last_bytes[kPanel];
  for (Index at = first; at < last; at += kPanel) {
    const Index count = last - at < kPanel ? last - at : kPanel;
    if (reals != nullptr) {
      const float* const x = WholePanel(reals + at, count, last_reals);
      finisher.Put(Load<Reals>(x), Load<Reals>(x + kLanes), at, count);
    } else {
      const std::uint8_t* const x = WholePanel(bytes + at, count, last_bytes);
      finisher.Put(source.RealsOf(x), source.RealsOf(x + kLanes), at, count);
    }
  }
}
