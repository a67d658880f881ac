#pragma once

#include <array>
#include <span>
#include <vector>

#include "caffe/core/variable.hpp"
#include "caffe/ops/update/update.hpp"

namespace caffe {

/// A parameter that a solver updates.
struct Learnable {
  Variable* parameter;
  /// As in ops::ParameterBlock. All learnables have null in the same places.
  std::array<Array*, ops::kHistorySlots> history;
  float rate_multiplier;
  float decay_multiplier;

  bool operator==(const Learnable&) const = default;
};

/// Presents parameters to ops::Update as few blocks.
///
/// On a device they are placed side by side in arenas: one each for values, gradients and history,
/// and in a 16-bit precision one for the copies that the next forward pass reads. A parameter lies
/// there in the layout that its gradient was written in, so no step converts anything. On the host,
/// where arrays cannot move, each parameter is a block of its own.
class ParameterArenas {
 public:
  /// The blocks, valid until the next call. Values and history count as modified from here on, and
  /// so do gradients with `writes_gradients`. Places the learnables anew if they are other ones
  /// than last time, or if any has left its place.
  std::span<const ops::ParameterBlock> Open(const Context& ctx,
                                            std::span<const Learnable> learnables,
                                            bool writes_gradients);
  /// Declares that an update of the open blocks has been enqueued.
  void Close();

 private:
  /// A learnable's share of each arena.
  struct Place {
    Tensor values;
    Tensor gradients;
    std::array<Tensor, ops::kHistorySlots> history;
    Tensor narrow_values;
  };

  bool Suits(const Context& ctx, std::span<const Learnable> learnables) const;
  /// Returns whether every array was still in its place.
  bool Touch(const Context& ctx, bool writes_gradients);
  void PlaceAll(const Context& ctx, std::span<const Learnable> learnables);
  void PlaceInNewBlock(const Context& ctx, std::span<const Learnable> learnables, bool trims_pool);

  const Device* device_ = nullptr;
  DataType activation_type_ = DataType::kFloat;
  std::vector<Learnable> learnables_;
  std::vector<Place> places_;
  std::vector<ops::ParameterBlock> blocks_;
};

}  // namespace caffe
