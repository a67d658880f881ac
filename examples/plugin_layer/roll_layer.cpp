// A layer with settings and a kernel of its own. On a device its blobs never visit the host.
#include <algorithm>
#include <vector>

#include "caffe/layers/neuron_layer.hpp"
#include "roll.cl.hpp"

namespace caffe {

/// Shifts the entries of one axis in a circle.
template <typename Dtype>
class RollLayer : public NeuronLayer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit RollLayer(const LayerParameter& param) : NeuronLayer<Dtype>(param) {}

  const char* type() const override { return "Roll"; }

  void Reshape(const Blobs& bottom, const Blobs& top) override {
    CHECK_NE(bottom[0], top[0]) << "Roll cannot work in place";
    top[0]->ReshapeLike(*bottom[0]);
    const RollParameter& settings = this->layer_param_.roll_param();
    const int axis = bottom[0]->CanonicalAxisIndex(settings.axis());
    const int extent = std::max(bottom[0]->shape(axis), 1);
    run_ = bottom[0]->count(axis);
    step_ = (settings.shift() % extent + extent) % extent * bottom[0]->count(axis + 1);
  }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    RollOnHost(top[0]->count(), step_, bottom[0]->cpu_data(), top[0]->mutable_cpu_data());
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    if (!propagate_down[0]) return;
    RollOnHost(top[0]->count(), run_ - step_, top[0]->cpu_diff(), bottom[0]->mutable_cpu_diff());
  }

  void Forward_device(Launcher& launcher, const Blobs& bottom, const Blobs& top) override {
    const int count = top[0]->count();
    launcher.Run(roll_cl, "roll", count,
                 {count, run_, step_, KernelArgument::ReadData(*bottom[0]),
                  KernelArgument::WriteData(*top[0])});
  }

  void Backward_device(Launcher& launcher, const Blobs& top, const vector<bool>& propagate_down,
                       const Blobs& bottom) override {
    if (!propagate_down[0]) return;
    const int count = top[0]->count();
    launcher.Run(roll_cl, "roll", count,
                 {count, run_, run_ - step_, KernelArgument::ReadDiff(*top[0]),
                  KernelArgument::WriteDiff(*bottom[0])});
  }

 private:
  void RollOnHost(int count, int step, const Dtype* from, Dtype* to) const {
    for (int i = 0; i < count; i += run_) {
      std::rotate_copy(from + i, from + i + run_ - step, from + i + run_, to + i);
    }
  }

  /// The elements of the axis and those within it, and how many places each moves.
  int run_ = 0;
  int step_ = 0;
};

INSTANTIATE_CLASS(RollLayer);
REGISTER_LAYER_CLASS(Roll);

}  // namespace caffe
