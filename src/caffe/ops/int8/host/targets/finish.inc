// The epilogue, a panel at a time.

/// Adding it rounds a small number to an integer.
constexpr float kRounder = 0x1.8p23F;

using PanelOfBytes = std::uint8_t __attribute__((vector_size(kPanel)));

struct TwoPanels {
  PanelOfBytes panels[2];
};

struct VectorSteps {
  explicit VectorSteps(const Finish::Steps& steps)
      : scale(Splat(steps.scale)),
        inverse(Splat(steps.inverse)),
        low(Splat(steps.low)),
        high(Splat(steps.high)),
        lowest_byte(ByteOf(steps.low, steps)),
        highest_byte(ByteOf(steps.high, steps)),
        zero_point(steps.zero_point),
        is_used(steps.is_used != 0) {}

  static Bytes ByteOf(float bound, const Finish::Steps& steps) {
    return static_cast<std::uint8_t>(static_cast<int>(bound) + steps.zero_point) + Bytes{};
  }

  Reals ClampedSteps(Reals v) const { return Clamp(v * inverse, low, high); }
  PanelOfBytes BytesOf(Reals first, Reals second) const {
    first = ClampedSteps(first);
    second = ClampedSteps(second);
    const Bytes bytes = NearestBytes({first, second, first, second}, zero_point);
    return Load<PanelOfBytes>(&bytes);
  }
  /// For a Target that is bounded. Bytes are clamped four times as fast as reals.
  TwoPanels BytesOfBounded(Reals a, Reals b, Reals c, Reals d) const {
    Bytes bytes = NearestBytes({a * inverse, b * inverse, c * inverse, d * inverse}, zero_point);
    bytes = bytes > lowest_byte ? bytes : lowest_byte;
    bytes = bytes < highest_byte ? bytes : highest_byte;
    return Load<TwoPanels>(&bytes);
  }
  Reals Rounded(Reals v) const {
    return Fma(ClampedSteps(v) + kRounder - kRounder, scale, Reals{});
  }
  Reals RealsOf(const std::uint8_t* bytes) const {
    return Fma(ToReals(LoadBytes(bytes) - zero_point), scale, Reals{});
  }

  Reals scale;
  Reals inverse;
  Reals low;
  Reals high;
  Bytes lowest_byte;
  Bytes highest_byte;
  int zero_point;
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
    // Numbers of channels are mostly multiples of it, and a copy of a constant size is no call.
    if (count == kLanes) return PutPart(first, second, at, std::integral_constant<Index, kLanes>());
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
      return Store(bytes + at, result_.BytesOf(first, second));
    }
    Store(reals + at, first);
    Store(reals + at + kLanes, second);
  }

  template <typename Count>
  [[gnu::noinline]] void PutPart(Reals first, Reals second, Index at, Count count) const {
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
  const auto reals_of = [&](size_t row, Index half) {
    return Fma(ToReals(Load<Words>(sums + row * kPanel + half * kLanes)), factor[half],
               offset[half]);
  };
  const auto& [early, residual, result] = target.finish;
  if (count == kPanel && target.is_bounded && early.is_used == 0 && residual.is_used == 0 &&
      result.is_used != 0) {
    // The usual case has all that it needs in registers, and takes two pixels at a time.
    const VectorSteps steps(result);
    const auto put_two = [&, bytes = target.bytes + first, pitch = pitch](size_t i, size_t j) {
      const TwoPanels two =
          steps.BytesOfBounded(reals_of(i, 0), reals_of(i, 1), reals_of(j, 0), reals_of(j, 1));
      if (pixels[i] >= 0) Store(bytes + pixels[i] * pitch, two.panels[0]);
      if (pixels[j] >= 0) Store(bytes + pixels[j] * pitch, two.panels[1]);
    };
    for (size_t i = 0; i + 1 < pixels.size(); i += 2) put_two(i, i + 1);
    if (pixels.size() % 2 != 0) put_two(pixels.size() - 1, pixels.size() - 1);
    return;
  }
  const Finisher finisher(target);
  for (size_t i = 0; i < pixels.size(); ++i) {
    if (pixels[i] < 0) continue;
    finisher.Put(reals_of(i, 0), reals_of(i, 1), pixels[i] * pitch + first, count);
  }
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
