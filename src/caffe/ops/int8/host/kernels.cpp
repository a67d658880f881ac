#include "caffe/ops/int8/host/kernels.hpp"

#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace caffe::ops::int8::host {
namespace {

#ifdef __x86_64__
/// Clang's __builtin_cpu_supports learned this name only in version 19.
bool HasAvxVnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
}
#endif

std::vector<const Kernels*> FindKernels() {
  std::vector<const Kernels*> found;
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
  if (const amx::Unit* const unit = amx::ProcessorUnit()) {
    static const Kernels kAmx = WithAmx(Avx512VnniKernels(), *unit);
    found.push_back(&kAmx);
  }
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) found.push_back(&Avx512VnniKernels());
  if (has_avx2 && HasAvxVnni()) found.push_back(&AvxVnniKernels());
  if (has_avx512) found.push_back(&Avx512Kernels());
  if (has_avx2) {
    static Kernels avx2 = Avx2Kernels();
    avx2.for_small_bytes = &Avx2SmallKernels();
    found.push_back(&avx2);
  }
#elif defined(__aarch64__) && defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found.push_back(&ArmDotKernels());
#endif
  found.push_back(&PortableKernels());
  return found;
}

}  // namespace

Kernels WithAmx(Kernels kernels, const amx::Unit& unit) {
  kernels.name = "amx";
  kernels.amx = &unit;
  return kernels;
}

std::span<const Kernels* const> SupportedKernels() {
  static const std::vector<const Kernels*> kSupported = FindKernels();
  return kSupported;
}

}  // namespace caffe::ops::int8::host
