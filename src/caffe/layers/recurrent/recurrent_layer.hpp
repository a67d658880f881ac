#pragma once

#include <vector>

#include "caffe/layers/recurrent/projecting_layer.hpp"
#include "caffe/ops/recurrent/recurrence.hpp"

namespace caffe {

/// What Caffe's RNN and LSTM share: for each of T steps of N streams, the gates are
///
///     z[t] = W_x x[t] + b + W_static static + cont[t] * W_h h[t - 1]
///
/// and a cell turns them into the next states: h, and c if it has one. Only the product with W_h is
/// taken step by step. Products and h have the run's activation type; c is `real`.
///
/// Bottoms: x (T x N x ...), cont (T x N), optionally static (N x ...), and with `expose_hidden`
/// the initial states (1 x N x H each). Tops: the output (T x N x H), and with `expose_hidden` the
/// final states. Without it, states carry over from one forward pass to the next. No gradient
/// passes through exposed states. Parameters: W_x, b, W_static if there is a static input, W_h.
class RecurrentLayer : public ProjectingLayer {
 public:
  void SetUp(Blobs bottom, Blobs top) override;
  void Reshape(Blobs bottom, Blobs top) final;
  void Forward(Context& ctx, Blobs bottom, Blobs top) final;
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final;
  std::vector<std::uint64_t> SaveProgress() const final;
  void RestoreProgress(std::span<const std::uint64_t> counters) final;
  /// The values that SaveProgress reads, for a caller that cannot wait for the device.
  std::span<Variable> carried_over() { return carried_over_; }

 protected:
  /// The slots of saved().
  enum Slot { kGateValues, kInitialHidden, kHidden, kCells, kOutput };

  RecurrentLayer(LayerBase& owner, ops::Cell cell);

  /// Where the h of all steps goes, on its way to the output `y`.
  virtual Tensor PlaceOfHidden(Context& ctx, Array& y) = 0;
  /// Computes the output from h. Saves h as kHidden, if a backward pass follows.
  virtual void Output(Context& ctx, const Tensor& h, Array& y) = 0;
  /// Returns the gradient of h.
  virtual Tensor OutputGradient(Context& ctx, const Tensor& dy) = 0;

  /// Declares the next parameter: a matrix of `outputs` rows, or a bias.
  void DeclareWeights(Index outputs, Index inputs);
  void DeclareBias(Index outputs);

  Index hidden() const { return hidden_; }
  int recurrent_weights() const { return has_static_ ? 3 : 2; }

 private:
  void CheckShapes(Blobs bottom) const;
  int first_state_bottom() const { return has_static_ ? 3 : 2; }
  ops::Recurrence RecurrenceOf(const Context& ctx, Blobs bottom) const;

  ops::Cell cell_;
  Index hidden_;
  Index gate_width_;
  int exposed_states_;
  bool has_static_ = false;
  Index streams_ = 0;
  /// The states that the last forward pass ended with, unless they are exposed.
  std::vector<Variable> carried_over_;
};

}  // namespace caffe
