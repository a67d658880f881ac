#pragma once

namespace caffe {

/// Whether the processor multiplies bfloat16 in its vector registers. Each that may use AMX does.
bool HasAvx512Bf16();

/// Whether the processor has Intel's matrix unit, for bytes and for bfloat16, and this process may
/// use it. The first call asks Linux, which from then on needs 8 KiB more of a signal's stack.
bool MayUseAmx();

}  // namespace caffe
