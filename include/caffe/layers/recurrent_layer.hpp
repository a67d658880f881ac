#pragma once

#include <string>
#include <vector>

#include "caffe/layer.hpp"
#include "caffe/net.hpp"
#include "caffe/util/format.hpp"

namespace caffe {

/// A base for users' recurrent layers, which describe all their steps as one net. The built-in RNN
/// and LSTM are not of this class, but have the same bottoms and tops: `x` (T x N x ...), `cont`
/// (T x N), an optional static input (N x ...), and with `expose_hidden` the state at both ends.
/// Without that, the state carries over from pass to pass. Either way, no gradient goes through its
/// ends. N may change, and T may not.
template <typename Dtype>
class RecurrentLayer : public Layer<Dtype> {
 public:
  explicit RecurrentLayer(const LayerParameter& param) : Layer<Dtype>(param) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  /// Zeroes the state that would carry over.
  virtual void Reset();

  const char* type() const override { return "Recurrent"; }
  int MinBottomBlobs() const override { return 2 + ExposedStates(); }
  int MaxBottomBlobs() const override { return MinBottomBlobs() + 1; }
  int ExactNumTopBlobs() const override;
  bool AllowForceBackward(int bottom_index) const override { return bottom_index != 1; }

 protected:
  /// Adds the steps, and an Input layer for the first state, to a net that has the inputs "x",
  /// "cont" and, with `static_input_`, "x_static". The steps share parameters by their names.
  virtual void FillUnrolledNet(NetParameter* net_param) const = 0;
  /// The blobs of the state before the first step and after the last, in one order.
  virtual void RecurrentInputBlobNames(vector<string>* names) const = 0;
  virtual void RecurrentInputShapes(vector<BlobShape>* shapes) const = 0;
  virtual void RecurrentOutputBlobNames(vector<string>* names) const = 0;
  /// The blobs that become the tops.
  virtual void OutputBlobNames(vector<string>* names) const = 0;

  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override;

  shared_ptr<Net<Dtype>> unrolled_net_;
  /// The streams and the steps.
  int N_ = 0;
  int T_ = 0;
  bool static_input_ = false;
  bool expose_hidden_ = false;

  /// Blobs of `unrolled_net_`.
  Blob<Dtype>* x_input_blob_ = nullptr;
  Blob<Dtype>* cont_input_blob_ = nullptr;
  Blob<Dtype>* x_static_input_blob_ = nullptr;
  vector<Blob<Dtype>*> recur_input_blobs_;
  vector<Blob<Dtype>*> recur_output_blobs_;
  vector<Blob<Dtype>*> output_blobs_;

 private:
  using Namer = void (RecurrentLayer::*)(vector<string>*) const;

  vector<string> NamesFrom(Namer namer) const;
  int ExposedStates() const;
  /// The blob of `unrolled_net_` for each bottom, and for each top.
  vector<Blob<Dtype>*> InnerBottoms() const;
  vector<Blob<Dtype>*> InnerTops() const;
};

}  // namespace caffe
