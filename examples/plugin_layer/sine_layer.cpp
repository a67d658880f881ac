// A layer with a learned parameter, written as for Caffe and built as a shared library. Try it:
//
//     cd examples/plugin_layer
//     caffe train -plugin ../../build/examples/libsine_layer.so -solver solver.prototxt
#include <cmath>
#include <vector>

#include "caffe/layers/neuron_layer.hpp"
#include "caffe/util/math_functions.hpp"

namespace caffe {

/// y = sin(frequency * x). The frequency is learned, and starts at 1.
template <typename Dtype>
class SineLayer : public NeuronLayer<Dtype> {
 public:
  explicit SineLayer(const LayerParameter& param) : NeuronLayer<Dtype>(param) {}

  const char* type() const override { return "Sine"; }

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    CHECK_NE(bottom[0], top[0]) << "Sine cannot work in place: its gradient needs the input";
    if (this->blobs_.empty()) {
      this->blobs_.emplace_back(new Blob<Dtype>(vector<int>{1}));
      caffe_set(1, Dtype{1}, this->blobs_[0]->mutable_cpu_data());
    }
    this->param_propagate_down_.resize(1, true);
  }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    const Dtype frequency = this->blobs_[0]->cpu_data()[0];
    const Dtype* x = bottom[0]->cpu_data();
    Dtype* y = top[0]->mutable_cpu_data();
    for (int i = 0; i < bottom[0]->count(); ++i) y[i] = std::sin(frequency * x[i]);
  }

  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override {
    const int count = bottom[0]->count();
    const Dtype frequency = this->blobs_[0]->cpu_data()[0];
    const Dtype* x = bottom[0]->cpu_data();
    const Dtype* dy = top[0]->cpu_diff();
    vector<Dtype> angle_diff(count);
    for (int i = 0; i < count; ++i) angle_diff[i] = dy[i] * std::cos(frequency * x[i]);

    // A parameter's diff is added to, and a bottom's is overwritten.
    if (this->param_propagate_down_[0]) {
      this->blobs_[0]->mutable_cpu_diff()[0] += caffe_cpu_dot(count, angle_diff.data(), x);
    }
    if (propagate_down[0]) {
      caffe_cpu_scale(count, frequency, angle_diff.data(), bottom[0]->mutable_cpu_diff());
    }
  }
};

INSTANTIATE_CLASS(SineLayer);
REGISTER_LAYER_CLASS(Sine);

}  // namespace caffe
