#pragma once

#include "caffe/verify/net_comparison.hpp"

namespace caffe::verify {

/// A new instance of a net, with the place where it runs. While it is built or runs, `Caffe::mode`
/// names that place, for the layers that ask.
class NetRun {
 public:
  NetRun(const NetMaker& make_net, const Context& ctx);

  NetImpl& impl() const { return *net_; }
  const NetGraph& graph() const { return net_->graph(); }

  void Forward(LayerSpan span);
  /// The same values in every instance. Those of losses are their weights times `loss_scale`.
  void SeedGradients(double loss_scale) const;
  void Backward(LayerSpan span);

 private:
  Context ctx_;
  std::shared_ptr<NetImpl> net_;
};

/// Gives each element the value of its position, in row-major order.
void FillOnHost(Array& array, const std::function<double(Index)>& value_at);

}  // namespace caffe::verify
