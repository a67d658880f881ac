#include "caffe/ops/int8/host/gathered.hpp"

#include <algorithm>

namespace caffe::ops::int8::host {
namespace {

amx::Gathered GatheredRows(const Plan& plan, Index windows, std::byte* memory = nullptr) {
  return {memory, windows, CeilDiv(plan.window_words(), amx::kLineWords)};
}

}  // namespace

Index GatheredChunk::CapacityFor(const Plan& plan) {
  constexpr Index kShallow = 256;
  const Index pitch = GatheredRows(plan, 1).pitch();
  // Shallow windows stay in the first cache with their sums, and others in the second.
  const Index most = pitch < kShallow ? 6 * amx::kTileLines : kMostWindows;
  const Index bytes = plan.method == Method::kAmx ? Index{768} << 10 : Index{192} << 10;
  return std::clamp(RoundUp(bytes / pitch, amx::kTileLines), 2 * amx::kTileLines, most);
}

Index GatheredChunk::BytesFor(const Plan& plan, Index windows) {
  const Index excess = plan.method == Method::kSplit ? 2 * windows * plan.window_words() : 0;
  return GatheredRows(plan, windows).bytes() +
         RoundUp(excess * Index{sizeof(Excess)}, amx::kLineBytes);
}

GatheredChunk::GatheredChunk(const Plan& plan, Index windows, std::byte* memory)
    : plan_(plan),
      rows_(GatheredRows(plan, windows, memory)),
      excess_(reinterpret_cast<Excess*>(memory + rows_.bytes()), 0),
      is_tiny_(plan.may_be_tiny()) {
  if (plan.method == Method::kAmx) hold_.emplace(*plan.kernels.amx);
  for (Index i = 0; i < windows; ++i) starts_[i] = i * rows_.pitch();
}

void GatheredChunk::Gather(const amx::Windows<std::byte>& windows) {
  rows_.rows = std::ssize(windows.starts);
  if (plan_.method == Method::kAmx) return plan_.kernels.amx->gather_bytes(windows, rows_);
  Excess* const list = excess_.data();
  Index count = is_tiny_ ? plan_.kernels.gather_tiny(windows, rows_, list) : -1;
  is_tiny_ = count >= 0;
  if (!is_tiny_) count = plan_.kernels.gather_small(windows, plan_.shift(), rows_, list);
  excess_ = std::span(list, count);
}

void GatheredChunk::Multiply(const std::byte* panel, std::int32_t* sums) const {
  const Kernels& kernels = plan_.kernels;
  if (plan_.method == Method::kAmx) {
    return kernels.amx->multiply_bytes(
        {rows_, panel + kernels.row_bytes(), panel, sums, kernels.panel});
  }
  constexpr Index kOneRun[] = {0};
  const auto multiply = is_tiny_ ? kernels.multiply_tiny : kernels.multiply;
  multiply({rows_.first, std::span(starts_, rows_.rows), kOneRun, plan_.window_words() * kWordBytes,
            panel, sums});
  kernels.add_excess(excess_, panel, sums);
}

}  // namespace caffe::ops::int8::host
