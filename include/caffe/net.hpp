#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "caffe/blob.hpp"
#include "caffe/common.hpp"
#include "caffe/host_array.hpp"
#include "caffe/layer.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

class NetImpl;

/// Layers wired into a graph by their blobs' names. One thread at a time may use a net, but for
/// Run.
template <typename Dtype>
class Net {
 public:
  explicit Net(const NetParameter& param);
  /// From a prototxt, or from a model named *.onnx, which brings its weights.
  explicit Net(const string& param_file, Phase phase, int level = 0,
               const vector<string>* stages = nullptr);
  /// OpenCL Caffe's form. Throws Error unless `device` is `Caffe::GetDefaultDevice()`.
  Net(const string& param_file, Phase phase, const DeviceHandle* device, int level = 0,
      const vector<string>* stages = nullptr)
      : Net(param_file, phase, level, stages) {
    CHECK(device == Caffe::GetDefaultDevice())
        << "a net runs where Caffe::set_mode and Caffe::SetDevice say. Call those first.";
  }
  /// `source` is the file that `param` came from, for errors to name.
  Net(const NetParameter& param, const string& source);
  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;
  virtual ~Net();

  /// Infers from an array for each input, of any size that the layers take, and returns copies of
  /// the outputs. No other blob is kept. Threads that call it take turns.
  map<string, HostArray> Run(const map<string, HostArray>& inputs);

  /// Runs every layer and returns the outputs. Waits for the device only if `loss` is given.
  const vector<Blob<Dtype>*>& Forward(Dtype* loss = nullptr);
  const vector<Blob<Dtype>*>& ForwardPrefilled(Dtype* loss = nullptr) { return Forward(loss); }
  /// Copies `bottom` to the inputs first.
  const vector<Blob<Dtype>*>& Forward(const vector<Blob<Dtype>*>& bottom, Dtype* loss = nullptr);
  /// Runs layers `start` to `end`, both included, and returns their weighted loss.
  Dtype ForwardFromTo(int start, int end);
  Dtype ForwardFrom(int start);
  Dtype ForwardTo(int end) { return ForwardFromTo(0, end); }

  /// Overwrites blob diffs and adds to parameter diffs.
  void Backward();
  /// Runs layers `start` down to `end`, both included.
  void BackwardFromTo(int start, int end);
  void BackwardFrom(int start) { BackwardFromTo(start, 0); }
  void BackwardTo(int end);
  Dtype ForwardBackward();

  /// Carries the inputs' shapes through the net without computing. Forward does so too.
  void Reshape();
  void ClearParamDiffs();
  /// Subtracts each learnable parameter's diff from it.
  void Update();

  /// Keeps only the inputs, the outputs and the named blobs readable after a pass. The others may
  /// be fused away or share memory, and reading one throws. A new net keeps all blobs, unless its
  /// prototxt sets `reduced_memory_inference`.
  void KeepOnly(const vector<string>& blob_names);
  void KeepAll();

  /// Uses the parameter data of the same-named layers of `other` from now on.
  void ShareTrainedLayersWith(const Net* other);
  /// Takes the parameters of same-named layers; throws Error, before it changes anything, if
  /// their shapes differ or none matches.
  void CopyTrainedLayersFrom(const NetParameter& param);
  /// Reads a .caffemodel or an HDF5 file, whatever its name, or a file named *.safetensors.
  void CopyTrainedLayersFrom(const string& trained_filename);
  void CopyTrainedLayersFromBinaryProto(const string& trained_filename) {
    CopyTrainedLayersFrom(trained_filename);
  }
  void CopyTrainedLayersFromHDF5(const string& trained_filename) {
    CopyTrainedLayersFrom(trained_filename);
  }
  void ToProto(NetParameter* param, bool write_diff = false) const;
  void ToHDF5(const string& filename, bool write_diff = false) const;

  const string& name() const;
  Phase phase() const;
  const vector<string>& layer_names() const;
  const vector<string>& blob_names() const;
  const vector<shared_ptr<Blob<Dtype>>>& blobs() const { return blobs_; }
  const vector<shared_ptr<Layer<Dtype>>>& layers() const { return layers_; }
  const vector<vector<Blob<Dtype>*>>& bottom_vecs() const { return bottom_vecs_; }
  const vector<vector<Blob<Dtype>*>>& top_vecs() const { return top_vecs_; }
  /// Positions in blobs() of a layer's tops and bottoms.
  const vector<int>& top_ids(int layer) const;
  const vector<int>& bottom_ids(int layer) const;
  const vector<vector<bool>>& bottom_need_backward() const;
  const vector<bool>& layer_need_backward() const;
  const vector<Dtype>& blob_loss_weights() const { return blob_loss_weights_; }

  /// Every layer's parameters in turn; learnable_params() has a shared one only once.
  const vector<shared_ptr<Blob<Dtype>>>& params() const { return params_; }
  const vector<Blob<Dtype>*>& learnable_params() const { return learnable_params_; }
  /// lr_mult and decay_mult of each learnable parameter, and whether the prototxt states them.
  const vector<float>& params_lr() const;
  const vector<bool>& has_params_lr() const;
  const vector<float>& params_weight_decay() const;
  const vector<bool>& has_params_decay() const;
  const map<string, int>& param_names_index() const;
  /// For each of params(), the position of the one it shares, or -1.
  const vector<int>& param_owners() const;
  const vector<string>& param_display_names() const;

  int num_inputs() const { return static_cast<int>(input_blobs_.size()); }
  int num_outputs() const { return static_cast<int>(output_blobs_.size()); }
  const vector<Blob<Dtype>*>& input_blobs() const { return input_blobs_; }
  /// The blobs that no layer reads, sorted by name.
  const vector<Blob<Dtype>*>& output_blobs() const { return output_blobs_; }
  const vector<int>& input_blob_indices() const;
  const vector<int>& output_blob_indices() const;

  bool has_blob(const string& blob_name) const;
  bool has_layer(const string& layer_name) const;
  /// Null, with a warning, for an unknown name.
  shared_ptr<Blob<Dtype>> blob_by_name(const string& blob_name) const;
  shared_ptr<Layer<Dtype>> layer_by_name(const string& layer_name) const;

  /// Logs the mean magnitude of every blob as it is computed.
  void set_debug_info(bool value);

  /// Copies to `filtered` the layers whose include and exclude rules the net's state meets.
  static void FilterNet(const NetParameter& param, NetParameter* filtered);
  static bool StateMeetsRule(const NetState& state, const NetStateRule& rule,
                             const string& layer_name);

  /// Called with each layer's position. The caller owns it, and keeps it alive as long as the net.
  class Callback {
   public:
    virtual ~Callback() = default;

   protected:
    virtual void run(int layer) = 0;
    friend class Net;
  };
  void add_before_forward(Callback* callback);
  void add_after_forward(Callback* callback);
  void add_before_backward(Callback* callback);
  void add_after_backward(Callback* callback);

  /// Internal: not part of the API.
  NetImpl& impl() const { return *impl_; }

 private:
  std::unique_ptr<NetImpl> impl_;
  // Typed views of what the implementation holds.
  vector<shared_ptr<Blob<Dtype>>> blobs_;
  vector<shared_ptr<Layer<Dtype>>> layers_;
  vector<shared_ptr<Blob<Dtype>>> params_;
  vector<vector<Blob<Dtype>*>> bottom_vecs_;
  vector<vector<Blob<Dtype>*>> top_vecs_;
  vector<Blob<Dtype>*> learnable_params_;
  vector<Blob<Dtype>*> input_blobs_;
  vector<Blob<Dtype>*> output_blobs_;
  vector<Dtype> blob_loss_weights_;
};

}  // namespace caffe
