#pragma once

/// Has GCC compile a function a second time for AVX2, and take that where the processor has it.
/// Neither copy fuses a multiplication with an addition, so they give the same bits.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CAFFE_ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default"), flatten))
#else
#define CAFFE_ALSO_FOR_AVX2
#endif
