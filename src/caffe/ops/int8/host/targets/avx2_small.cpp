// vpmaddubsw multiplies twice as many elements as vpmaddwd, but clamps the sum of each pair to 16
// bits. No weights reach that bound if the pair of bytes adds up to at most 256. Most bytes lie
// near the zero point, so nearly all pairs do once that is moved low enough. What the others have
// too much or too little is listed, and multiplied apart.
//
// After a rectifier even two pairs are mostly that small together. Their products can then be added
// in 16 bits, before they are widened.
#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/int8/host/targets/target.hpp"

CAFFE_BEGIN_TARGET("avx2,fma")
namespace caffe::ops::int8::host {
namespace {

#include "caffe/ops/int8/host/targets/avx2_vectors.inc"

constexpr std::string_view kInstructionSet = "avx2";
constexpr int kTileRows = 5;
constexpr int kElements = 4;
constexpr int kByteBias = 0;

Words Dot(Words sums, Words x, Words weights, __m256i signs = _mm256_set1_epi16(1)) {
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)x, (__m256i)weights);
  return Accumulate(sums, _mm256_madd_epi16(pairs, signs));
}

#include "caffe/ops/int8/host/targets/kernels.inc"

/// Lists those of the first `count` words that are not 0. `entry` is for the first word.
Excess* ListExcess(__m256i bytes, Index count, Excess entry, Excess* list) {
  const auto words = (Words)bytes;
  unsigned lanes = _mm256_movemask_ps((__m256)(words != 0)) & ((1U << count) - 1);
  for (; lanes != 0; lanes &= lanes - 1) {
    const unsigned lane = __builtin_ctz(lanes);
    *list++ = {entry.in_sums, entry.in_panel + lane * unsigned{kRowBytes}, words[lane],
               entry.signs};
  }
  return list;
}

/// The small bytes, or the tiny ones, for `count` words from `word` on. What they lack goes on the
/// list.
template <bool kIsTiny>
[[gnu::always_inline]] inline __m256i MakeSmall(__m256i given, __m256i shifts, Index count,
                                                Index window, Index word, Excess*& list) {
  const __m256i lacking = kIsTiny ? __m256i{} : _mm256_subs_epu8(shifts, given);
  const __m256i bytes = kIsTiny ? given : _mm256_subs_epu8(given, shifts);
  __m256i totals = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
  if constexpr (kIsTiny) totals = _mm256_add_epi16(totals, _mm256_shuffle_epi32(totals, 0xb1));
  const __m256i too_large = _mm256_cmpgt_epi16(totals, _mm256_set1_epi16(256));
  const auto is_right = (Words)(lacking | too_large) == 0;
  if ((~_mm256_movemask_ps((__m256)is_right) & ((1 << count) - 1)) == 0) [[likely]]
    return bytes;
  const auto in_sums = static_cast<std::uint32_t>(window * kRowBytes);
  const auto in_panel = static_cast<std::uint32_t>((word + 1) * kRowBytes);
  const Excess added{in_sums, in_panel, 0, 0x10001};
  const __m256i over = too_large & _mm256_subs_epu8(bytes, _mm256_set1_epi8(-128));
  const __m256i small = _mm256_sub_epi8(bytes, over);
  list = ListExcess(over, count, added, list);
  if constexpr (kIsTiny) {
    // An entry's bytes must be small too, so these get one of their own.
    const __m256i middle = too_large & _mm256_subs_epu8(small, _mm256_set1_epi8(64));
    list = ListExcess(middle, count, added, list);
    return _mm256_sub_epi8(small, middle);
  }
  list = ListExcess(lacking, count, {in_sums, in_panel, 0, -1}, list);
  return small;
}

template <bool kIsTiny>
[[gnu::flatten]] Index GatherSmall(const amx::Windows<std::byte>& windows, int shift,
                                   const amx::Gathered& to, Excess* list) {
  const auto [image, starts, runs, run_bytes] = windows;
  const Index run_words = run_bytes / kWordBytes;
  const Index rest = run_words % kLanes;
  const auto in_rest = (__m256i)(Words{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int>(rest));
  const __m256i shifts = _mm256_set1_epi8(static_cast<char>(shift));
  Excess* end = list;
  std::byte* row = to.first;
  const Index pitch = to.pitch();
  for (Index window = 0; window < std::ssize(starts); ++window, row += pitch) {
    Index word = 0;
    for (const Index run : runs) {
      const auto* from = reinterpret_cast<const int*>(image + starts[window] + run);
      for (const Index last = word + run_words - rest; word != last;
           word += kLanes, from += kLanes) {
        Store(row + word * kWordBytes,
              MakeSmall<kIsTiny>(Load<__m256i>(from), shifts, kLanes, window, word, end));
      }
      if (rest == 0) continue;
      Store(row + word * kWordBytes, MakeSmall<kIsTiny>(_mm256_maskload_epi32(from, in_rest),
                                                        shifts, rest, window, word, end));
      word += rest;
    }
    // An entry costs as much as is saved on a dozen words. The first windows may have more.
    constexpr Index kWordsForAnEntry = 24;
    if (kIsTiny && (end - list) * kWordsForAnEntry > (window + 16) * word) return -1;
  }
  return end - list;
}

Index GatherTiny(const amx::Windows<std::byte>& windows, const amx::Gathered& to, Excess* list) {
  return GatherSmall<true>(windows, 0, to, list);
}

/// The kRows windows from `first` on, or as many as are left. They have one run.
template <int kRows>
[[gnu::always_inline]] inline void MultiplyTinyTile(const Block& block, Index first,
                                                    LookAhead& ahead) {
  if constexpr (kRows > 1) {
    if (std::ssize(block.starts) - first < kRows)
      return MultiplyTinyTile<kRows - 1>(block, first, ahead);
  }
  Words sums[kRows][2];
  const std::byte* windows[kRows];
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    sums[i][0] = Load<Words>(block.panel);
    sums[i][1] = Load<Words>(block.panel + sizeof(Words));
    windows[i] = block.image + block.starts[first + i];
  }
  const std::byte* weights = block.panel + kRowBytes;
  for (Index at = 0; at < block.run_bytes; at += 2 * kWordBytes, weights += 2 * kRowBytes) {
    __builtin_prefetch(ahead.next, 0, 2);
    if constexpr (kRows == 1) __builtin_prefetch(ahead.next + kRowBytes, 0, 2);
    ahead.next += ahead.step;
    CAFFE_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      const __m256i even = _mm256_set1_epi32(Load<std::int32_t>(windows[i] + at));
      const __m256i odd = _mm256_set1_epi32(Load<std::int32_t>(windows[i] + at + kWordBytes));
      CAFFE_UNROLLED
      for (size_t half = 0; half < 2; ++half) {
        const std::byte* const own = weights + half * sizeof(Words);
        const __m256i fours =
            _mm256_add_epi16(_mm256_maddubs_epi16(even, Load<__m256i>(own)),
                             _mm256_maddubs_epi16(odd, Load<__m256i>(own + kRowBytes)));
        sums[i][half] = Accumulate(sums[i][half], _mm256_madd_epi16(fours, _mm256_set1_epi16(1)));
      }
      KeepInRegisters(sums[i][0], sums[i][1]);
    }
  }
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    Store(block.sums + (first + i) * kPanel, sums[i][0]);
    Store(block.sums + (first + i) * kPanel + kLanes, sums[i][1]);
  }
}

void MultiplyTiny(const Block& given) {
  constexpr int kRows = 4;
  const Block block = given;  // No store can change a copy.
  const Index windows = std::ssize(block.starts);
  LookAhead ahead{block.panel + (1 + block.run_bytes / kWordBytes) * kRowBytes,
                  CeilDiv(2 * kRowBytes, CeilDiv(windows, kRows))};
  for (Index first = 0; first < windows; first += kRows)
    MultiplyTinyTile<kRows>(block, first, ahead);
}

void AddExcess(std::span<const Excess> excess, const std::byte* panel, std::int32_t* sums) {
  for (const Excess& entry : excess) {
    const Words bytes = entry.bytes + Words{};
    const auto signs = (__m256i)(entry.signs + Words{});
    const std::byte* const weights = panel + entry.in_panel;
    std::byte* const to = reinterpret_cast<std::byte*>(sums) + entry.in_sums;
    CAFFE_UNROLLED
    for (size_t at = 0; at < kRowBytes; at += sizeof(Words)) {
      Store(to + at, Dot(Load<Words>(to + at), bytes, Load<Words>(weights + at), signs));
    }
  }
}

/// Only what the method kSplit calls.
constexpr Kernels kSmallKernels = {
    .name = kKernels.name,
    .panel = kKernels.panel,
    .elements = kKernels.elements,
    .byte_bias = kKernels.byte_bias,
    .prepare = kKernels.prepare,
    .multiply = kKernels.multiply,
    .finish = kKernels.finish,
    .gather_small = GatherSmall<false>,
    .add_excess = AddExcess,
    .gather_tiny = GatherTiny,
    .multiply_tiny = MultiplyTiny,
};

}  // namespace
}  // namespace caffe::ops::int8::host
CAFFE_END_TARGET

const caffe::ops::int8::host::Kernels& caffe::ops::int8::host::Avx2SmallKernels() {
  return kSmallKernels;
}
#endif
