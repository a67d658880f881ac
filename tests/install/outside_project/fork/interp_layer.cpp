#include "caffe/layers/interp_layer.hpp"

namespace caffe {

template <typename Dtype>
void InterpLayer<Dtype>::Forward_cpu(const Blobs& bottom, const Blobs& top) {
  const InterpParameter settings = this->layer_param_.interp_param();
  const LossParameter& loss = this->layer_param_.loss_param();
  CHECK_EQ(loss.normalization(), LossParameter::NONE);
  CHECK(loss.normalize());
  CHECK_EQ(loss.pre_fixed_normalizer(), 0);
  CHECK_EQ(SolverParameter().type(), "Adam");
  const Dtype x = bottom[0]->cpu_data()[0];
  Dtype y =
      (settings.curve() == InterpParameter_Curve_SQUARE ? x * x : x) * settings.factor().value();
  for (int i = 0; i < loss.bonus_size(); ++i) y += loss.bonus(i);
  top[0]->mutable_cpu_data()[0] = y * loss.share();
}

#ifdef CPU_ONLY
STUB_GPU_FORWARD(InterpLayer, Forward)
#endif

INSTANTIATE_CLASS(InterpLayer);
REGISTER_LAYER_CLASS(Interp);

}  // namespace caffe
