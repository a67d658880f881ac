// vpmaddubsw multiplies twice as many elements as vpmaddwd, but clamps the sum of each pair to 16
// bits. No weights reach that bound if the pair of bytes adds up to at most 256. Most bytes lie
// near the zero point, so nearly all pairs do once that is moved low enough. What the others have
// too much or too little is listed, and multiplied apart.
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
[[gnu::always_inline]] inline Excess* ListExcess(__m256i bytes, Index count, Excess entry,
                                                 Excess* list) {
  const auto words = (Words)bytes;
  unsigned lanes = _mm256_movemask_ps((__m256)(words != 0));
  if (count < kLanes) lanes &= (1U << count) - 1;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    *list++ = {entry.window, entry.word + lane, words[lane], entry.sign};
  }
  return list;
}

Index GatherSmall(const amx::Windows<std::byte>& windows, int shift, const amx::Gathered& to,
                  Excess* list) {
  const auto [image, starts, runs, run_bytes] = windows;
  const auto run_words = static_cast<std::int32_t>(run_bytes / kWordBytes);
  const __m256i shifts = _mm256_set1_epi8(static_cast<char>(shift));
  Excess* end = list;
  std::byte* row = to.first;
  const Index pitch = to.pitch();
  for (std::int32_t window = 0; window < std::ssize(starts); ++window, row += pitch) {
    std::int32_t word = 0;
    for (const Index run : runs) {
      const std::byte* const from = image + starts[window] + run;
      for (std::int32_t i = 0; i < run_words; i += kLanes) {
        const auto given = Load<__m256i>(from + i * kWordBytes);
        const __m256i lacking = _mm256_subs_epu8(shifts, given);
        __m256i bytes = _mm256_subs_epu8(given, shifts);
        const __m256i pairs = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
        const __m256i too_large = _mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(256));
        if (const __m256i any = lacking | too_large; _mm256_testz_si256(any, any) == 0)
            [[unlikely]] {
          const __m256i over = too_large & _mm256_subs_epu8(bytes, _mm256_set1_epi8(-128));
          bytes = _mm256_sub_epi8(bytes, over);
          end = ListExcess(over, run_words - i, {window, word + i, 0, 1}, end);
          end = ListExcess(lacking, run_words - i, {window, word + i, 0, -1}, end);
        }
        Store(row + (word + i) * kWordBytes, bytes);
      }
      word += run_words;
    }
  }
  return end - list;
}

void AddExcess(std::span<const Excess> excess, const std::byte* panel, std::int32_t* sums) {
  for (const Excess& entry : excess) {
    const auto [window, word, bytes, sign] = entry;
    const std::byte* const weights = panel + (word + 1) * kRowBytes;
    CAFFE_UNROLLED
    for (Index half = 0; half < 2; ++half) {
      std::int32_t* const to = sums + window * kPanel + half * kLanes;
      Store(to, Dot(Load<Words>(to), bytes + Words{}, Load<Words>(weights + half * sizeof(Words)),
                    _mm256_set1_epi16(sign)));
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
    .gather_small = GatherSmall,
    .add_excess = AddExcess,
};

}  // namespace
}  // namespace caffe::ops::int8::host
CAFFE_END_TARGET

const caffe::ops::int8::host::Kernels& caffe::ops::int8::host::Avx2SmallKernels() {
  return kSmallKernels;
}
#endif
