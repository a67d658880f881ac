#pragma once

#include <optional>
#include <span>

#include "caffe/ops/int8/host/plan.hpp"

namespace caffe::ops::int8::host {

/// For the methods that copy a chunk of windows to rows of their own, before they multiply those by
/// each panel. It is made and used on one thread.
class GatheredChunk {
 public:
  static constexpr Index kMostWindows = 13 * amx::kTileLines;

  /// The most windows of a chunk: whole tiles.
  static Index CapacityFor(const Plan& plan);
  static Index BytesFor(const Plan& plan, Index windows);

  /// For up to `windows`, in memory that starts on a cache line.
  GatheredChunk(const Plan& plan, Index windows, std::byte* memory);

  void Gather(const amx::Windows<std::byte>& windows);
  /// Gives a row of sums for each window, and may write up to a multiple of amx::kTileLines.
  void Multiply(const std::byte* panel, std::int32_t* sums) const;

 private:
  const Plan& plan_;
  std::optional<amx::Hold> hold_;
  amx::Gathered rows_;
  Index starts_[kMostWindows] = {};
  std::span<Excess> excess_;
  /// Until a chunk has too many large bytes.
  bool is_tiny_;
};

}  // namespace caffe::ops::int8::host
