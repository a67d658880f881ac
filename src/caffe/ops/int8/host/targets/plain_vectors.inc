// Vectors of kVectorBytes, with no instruction named.

using Reals = float __attribute__((vector_size(kVectorBytes)));
using Words = std::int32_t __attribute__((vector_size(kVectorBytes)));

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
void StoreBytes(std::uint8_t* to, Words first, Words second) {
  const ByteForEachWord bytes[] = {__builtin_convertvector(first, ByteForEachWord),
                                   __builtin_convertvector(second, ByteForEachWord)};
  std::memcpy(to, bytes, sizeof(bytes));
}
