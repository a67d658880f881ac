// Users' layers that run on the device: from a formula, and from a kernel of their own.
#include "caffe/formula_layer.hpp"
#include "caffe/launcher.hpp"
#include "caffe/layers/neuron_layer.hpp"
#include "support/devices.hpp"
#include "support/layer_test.hpp"
#include "support/nets.hpp"

namespace caffe {

/// Two tops: scale * (a - its channel's mean) / (1 + |b|), and the sum of each sample of that.
class CentredLayer : public FormulaLayer {
 public:
  explicit CentredLayer(const LayerParameter& param) : filler_(param.scale_param().filler()) {}

  int ExactNumBottomBlobs() const override { return 2; }
  std::vector<Parameter> Parameters(
      const std::vector<std::vector<int>>& /*shapes*/) const override {
    return {{{}, filler_}};
  }
  Values Formula(const Values& bottom, const Values& parameters) const override {
    const std::vector<int> shape = bottom[0].shape();
    const Value centred = bottom[0] - Broadcast(Mean(bottom[0], 1, 2), shape, 1, 2);
    const Value y = Broadcast(parameters[0], shape, 0, 0) * centred / (1 + Abs(bottom[1]));
    return {y, Sum(y, 0, 1)};
  }

 private:
  FillerParameter filler_;
};
REGISTER_FORMULA_LAYER(Centred);

constexpr KernelSource kCubeSource = {"cube.cl", R"(
kernel void cube(index_t count, real most, global const real* x, index_t x_offset, global real* y,
                 index_t y_offset, global int* faults, int site) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  const real value = x[x_offset + i];
  if (value > most) report_fault(faults, site, value);
  y[y_offset + i] = value * value * value;
})"};

/// y = x^3 for x up to 100. With a `python_param`, its `param_str` is the source.
template <typename Dtype>
class CubeLayer : public NeuronLayer<Dtype> {
 public:
  using NeuronLayer<Dtype>::NeuronLayer;
  using Blobs = vector<Blob<Dtype>*>;

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    caffe_powx(top[0]->count(), bottom[0]->cpu_data(), 3, top[0]->mutable_cpu_data());
  }
  void Backward_cpu(const Blobs& /*top*/, const vector<bool>& /*propagate_down*/,
                    const Blobs& /*bottom*/) override {
    NOT_IMPLEMENTED;
  }
  void Forward_device(Launcher& launcher, const Blobs& bottom, const Blobs& top) override {
    const std::string& text = this->layer_param_.python_param().param_str();
    launcher.Run(text.empty() ? kCubeSource : KernelSource{"cube.cl", text.c_str()}, "cube",
                 top[0]->count(),
                 {top[0]->count(), 100.0, KernelArgument::ReadData(*bottom[0]),
                  KernelArgument::WriteData(*top[0]), KernelArgument::Fault("{} is too large")});
  }
};
REGISTER_LAYER_CLASS(Cube);

namespace testing {
namespace {

const LayerCase kCentredCases[] = {
    {.name = "values",
     .settings = "scale_param { filler { value: 2 } }",
     .bottoms = {{.shape = {2, 2}, .values = {1, 2, 3, 8}},
                 {.shape = {2, 2}, .values = {1, -2, -1, 5}}},
     .tops = 2,
     .expected = {{-1, -2, 1, 1}, {-3, 2}}},
    {.name = "other_shapes",
     .bottoms = {{.shape = {2, 3}}, {.shape = {3, 2}}},
     .tops = 2,
     .error = "2x3 and 3x2"},
    {.name = "no_such_axis",
     .bottoms = {{.shape = {2}}, {.shape = {2}}},
     .tops = 2,
     .error = "has no axes [1, 2)"},
    {.name = "few_bottoms", .bottoms = {{.shape = {2, 3}}}, .tops = 2, .error = "exactly 2 bottom"},
    {.name = "few_tops", .bottoms = {{.shape = {2, 3}}, {.shape = {2, 3}}}, .error = "gives 2 top"},
};
LAYER_TESTS(Centred, kCentredCases);

const LayerCase kCubeCases[] = {
    {.name = "values",
     .bottoms = {{.shape = {1, 2, 1, 2}, .values = {1, -2, 3, 0.5}}},
     .expected = {{1, -8, 27, 0.125}},
     .backward = false,
     .in_place = true},
};
LAYER_TESTS(Cube, kCubeCases);

TEST(LauncherTest, AFaultNamesItsLayerAndItsValue) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const auto net = MakeNet(InputText("x", {2}) + LayerText("y", "Cube", "x", "y"));
  net->input_blobs()[0]->mutable_cpu_data()[1] = 101;
  net->impl().Forward(ctx);
  EXPECT_ERROR(net->output_blobs()[0]->cpu_data(), "layer \"y\": 101 is too large");
}

TEST(LauncherTest, ASourceThatDoesNotBuildIsAnErrorWithItsLine) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const auto net =
      MakeNet(InputText("x", {2}) +
              LayerText("y", "Cube", "x", "y",
                        R"(python_param { param_str: "\nkernel void cube(absent_t x) {}" })"));
  EXPECT_ERROR(net->impl().Forward(ctx), "cube.cl:2");
}

}  // namespace
}  // namespace testing
}  // namespace caffe
