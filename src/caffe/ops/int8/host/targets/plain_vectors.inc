// Vectors of kVectorBytes, with no instruction named.

using Reals = float __attribute__((vector_size(kVectorBytes)));
using Words = std::int32_t __attribute__((vector_size(kVectorBytes)));
using Bytes = std::uint8_t __attribute__((vector_size(kVectorBytes)));

Reals Fma(Reals a, Reals b, Reals c) {
  for (size_t i = 0; i < sizeof(Reals) / sizeof(float); ++i) c[i] = std::fma(a[i], b[i], c[i]);
  return c;
}
Reals Clamp(Reals v, Reals low, Reals high) {
  v = v > low ? v : low;
  return v < high ? v : high;
}

template <typename Wide, typename Narrow>
Wide LoadWidened(const void* from) {
  Narrow narrow;
  std::memcpy(&narrow, from, sizeof(narrow));
  return __builtin_convertvector(narrow, Wide);
}
using ByteForEachWord = std::uint8_t __attribute__((vector_size(kVectorBytes / 4)));
using TwoBytesForEachWord = std::int8_t __attribute__((vector_size(kVectorBytes / 2)));
using SignedPairs = std::int16_t __attribute__((vector_size(kVectorBytes)));

Words LoadBytes(const std::uint8_t* from) { return LoadWidened<Words, ByteForEachWord>(from); }
Words LoadSignedPairs(const void* from) {
  return (Words)LoadWidened<SignedPairs, TwoBytesForEachWord>(from);
}
/// The integers nearest to `steps`, which fit in 32 bits, plus the zero point. They saturate.
Bytes NearestBytes(const Reals (&steps)[4], int zero_point) {
  // Adding it rounds a small number to an integer, which the lowest bits of the sum then hold.
  constexpr float kToInteger = 0x1.8p23F;
  const Reals low = static_cast<float>(-zero_point) - Reals{};
  ByteForEachWord parts[4];
  for (int i = 0; i < 4; ++i) {
    const auto nearest = (Words)(Clamp(steps[i], low, low + kLargestByte) + kToInteger);
    parts[i] = __builtin_convertvector(nearest + zero_point, ByteForEachWord);
  }
  Bytes bytes;
  std::memcpy(&bytes, parts, sizeof(bytes));
  return bytes;
}
