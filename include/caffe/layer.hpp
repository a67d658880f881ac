#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "caffe/blob.hpp"
#include "caffe/common.hpp"
#include "caffe/layer_factory.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/util/math_functions.hpp"

namespace caffe {

class BuiltinLayer;
class Context;
class Launcher;

/// The members of a Layer that do not depend on its element type. The class's own name is internal.
class LayerBase {
 public:
  LayerBase(const LayerBase&) = delete;
  LayerBase& operator=(const LayerBase&) = delete;
  virtual ~LayerBase() = default;

  const LayerParameter& layer_param() const { return layer_param_; }
  virtual const char* type() const { return ""; }

  /// The layer's settings with its present parameters.
  virtual void ToProto(LayerParameter* param, bool write_diff = false);

  /// How many bottoms and tops the layer takes; -1 sets no limit.
  virtual int ExactNumBottomBlobs() const { return -1; }
  virtual int MinBottomBlobs() const { return -1; }
  virtual int MaxBottomBlobs() const { return -1; }
  virtual int ExactNumTopBlobs() const { return -1; }
  virtual int MinTopBlobs() const { return -1; }
  virtual int MaxTopBlobs() const { return -1; }
  virtual bool EqualNumBottomTopBlobs() const { return false; }
  /// Whether a net supplies the tops that the prototxt leaves out.
  virtual bool AutoTopBlobs() const { return false; }
  /// False for a bottom that `force_backward` must not reach, such as a label.
  virtual bool AllowForceBackward(int /*bottom_index*/) const { return true; }

  /// Whether Backward computes the gradient of a parameter.
  bool param_propagate_down(int param_id) const;
  void set_param_propagate_down(int param_id, bool value);

  /// OpenCL Caffe's. Every layer runs on the device that the thread has chosen.
  DeviceHandle* get_device() const { return Caffe::GetDefaultDevice(); }
  /// The operations of a convolution's or an inner product's pass at the present shapes; else 0.
  virtual std::size_t ForwardFlops();
  virtual std::size_t BackwardFlops() { return 2 * ForwardFlops(); }

  // Internal, down to `protected`: how a net drives a layer. Not part of the API.
  class BlobSpan;
  /// Null for a layer that is not built in.
  virtual BuiltinLayer* builtin() { return nullptr; }
  virtual int num_params() const = 0;
  virtual BlobBase& param(int index) const = 0;
  virtual BlobBase& AddParam() = 0;
  virtual double loss_weight(int top_index) const = 0;
  virtual void RunSetUp(BlobSpan bottom, BlobSpan top) = 0;
  virtual void RunReshape(BlobSpan bottom, BlobSpan top) = 0;
  /// Neither reshapes nor sums the loss.
  virtual void RunForward(Context& ctx, BlobSpan bottom, BlobSpan top) = 0;
  virtual void RunBackward(Context& ctx, BlobSpan top, const std::vector<bool>& propagate_down,
                           BlobSpan bottom) = 0;

 protected:
  LayerParameter layer_param_;
  Phase phase_;
  std::vector<bool> param_propagate_down_;

 private:
  template <typename Dtype>
  friend class Layer;

  explicit LayerBase(const LayerParameter& param) : layer_param_(param), phase_(param.phase()) {}

  /// Throws Error unless the numbers of bottoms and tops are within the limits above.
  void CheckBlobCounts(int bottoms, int tops) const;

  /// The elements of all bottoms and of all tops, as of the last Reshape.
  std::size_t bottom_count_ = 0;
  std::size_t top_count_ = 0;
};

/// A step of a net. Subclass it with Reshape, Forward_cpu and Backward_cpu, and register it with
/// REGISTER_LAYER_CLASS: it then runs in any net on any device, with its blobs brought to the host
/// unless it has a Forward_device and a Backward_device too.
/// One thread at a time may use a layer.
template <typename Dtype>
class Layer : public LayerBase {
 public:
  /// Takes the parameters that `param` holds, if any.
  explicit Layer(const LayerParameter& param);

  /// Checks the blob counts, calls LayerSetUp and Reshape, and puts loss weights in top diffs.
  void SetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  /// Called once: reads the settings and creates the parameters.
  virtual void LayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                          const vector<Blob<Dtype>*>& /*top*/) {}
  /// Called before every forward pass: shapes the tops.
  virtual void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) = 0;

  /// Reshapes, computes the tops, and returns their weighted loss.
  Dtype Forward(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  /// Overwrites the diffs of the chosen bottoms and adds to those of the parameters.
  void Backward(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                const vector<Blob<Dtype>*>& bottom);

  /// The parameters.
  vector<shared_ptr<Blob<Dtype>>>& blobs() { return blobs_; }

  /// The weight of a top in the net's loss.
  Dtype loss(int top_index) const;
  void set_loss(int top_index, Dtype value);

  // Internal, down to `protected`: see LayerBase.
  int num_params() const final { return static_cast<int>(blobs_.size()); }
  BlobBase& param(int index) const final { return *blobs_[index]; }
  BlobBase& AddParam() final;
  double loss_weight(int top_index) const final { return loss(top_index); }
  void RunSetUp(BlobSpan bottom, BlobSpan top) final;
  void RunReshape(BlobSpan bottom, BlobSpan top) final;
  void RunForward(Context& ctx, BlobSpan bottom, BlobSpan top) override;
  void RunBackward(Context& ctx, BlobSpan top, const vector<bool>& propagate_down,
                   BlobSpan bottom) override;

 protected:
  virtual void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) = 0;
  virtual void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                            const vector<Blob<Dtype>*>& bottom) = 0;
  /// What runs in GPU mode. Override them to launch kernels: see caffe/launcher.hpp.
  virtual void Forward_device(Launcher& /*launcher*/, const vector<Blob<Dtype>*>& bottom,
                              const vector<Blob<Dtype>*>& top) {
    Forward_cpu(bottom, top);
  }
  virtual void Backward_device(Launcher& /*launcher*/, const vector<Blob<Dtype>*>& top,
                               const vector<bool>& propagate_down,
                               const vector<Blob<Dtype>*>& bottom) {
    Backward_cpu(top, propagate_down, bottom);
  }
  /// For layers that override them; the library never calls them.
  virtual void Forward_gpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
    Forward_cpu(bottom, top);
  }
  virtual void Backward_gpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                            const vector<Blob<Dtype>*>& bottom) {
    Backward_cpu(top, propagate_down, bottom);
  }

  vector<shared_ptr<Blob<Dtype>>> blobs_;
  vector<Dtype> loss_;

 private:
  void ReshapeAndCount(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  void ForwardIn(Context ctx, const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  void BackwardIn(Context ctx, const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                  const vector<Blob<Dtype>*>& bottom);
};

}  // namespace caffe
