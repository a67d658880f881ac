// A user's recurrent layer, unrolled into a net.
#include "caffe/layers/recurrent_layer.hpp"
#include "support/files.hpp"
#include "support/layer_test.hpp"
#include "support/modes.hpp"
#include "support/nets.hpp"

namespace caffe {

/// h[t] = x[t] + cont[t] * decay * h[t - 1], for one number in each stream and a learned decay.
template <typename Dtype>
class LeakySumLayer : public RecurrentLayer<Dtype> {
 public:
  using RecurrentLayer<Dtype>::RecurrentLayer;

 protected:
  void FillUnrolledNet(NetParameter* net) const override {
    using testing::LayerText;
    const auto each_step = [&](std::string_view stem) {
      std::string names;
      for (int t = 1; t <= this->T_; ++t) names += fmt::format("{}{}{}", t > 1 ? " " : "", stem, t);
      return names;
    };
    std::string text = testing::InputText("h0", {1, this->N_}) +
                       LayerText("xs", "Slice", "x", each_step("x"), "slice_param { axis: 0 }") +
                       LayerText("cs", "Slice", "cont", each_step("c"), "slice_param { axis: 0 }");
    for (int t = 1; t <= this->T_; ++t) {
      const auto at = [&](std::string_view stem) { return fmt::format("{}{}", stem, t); };
      text +=
          LayerText(at("faded"), "Scale", "h" + format_int(t - 1), at("faded"),
                    "param { name: 'decay' } scale_param { num_axes: 0 filler { value: 0.5 } }") +
          LayerText(at("kept"), "Mul", at("faded") + at(" c"), at("kept")) +
          LayerText(at("h"), "Eltwise", at("x") + at(" kept"), at("h"));
    }
    text += LayerText("h", "Concat", each_step("h"), "h", "concat_param { axis: 0 }");
    net->MergeFrom(testing::FromText<NetParameter>(text));
  }
  void RecurrentInputBlobNames(vector<string>* names) const override { *names = {"h0"}; }
  void RecurrentInputShapes(vector<BlobShape>* shapes) const override {
    *shapes = {testing::FromText<BlobShape>(fmt::format("dim: [1, {}]", this->N_))};
  }
  void RecurrentOutputBlobNames(vector<string>* names) const override {
    *names = {"h" + format_int(this->T_)};
  }
  void OutputBlobNames(vector<string>* names) const override { *names = {"h"}; }
};
REGISTER_LAYER_CLASS(LeakySum);

namespace testing {
namespace {

const BottomCase kLeakyInput = {.shape = {3, 1}, .values = {4, 2, 1}};

const LayerCase kLeakySumCases[] = {
    {.name = "restarts",
     .bottoms = {kLeakyInput, {.shape = {3, 1}, .values = {0, 1, 0}, .gradient = false}},
     .expected = {{4, 4, 1}}},
    {.name = "exposed_state",
     .settings = "recurrent_param { expose_hidden: true }",
     .bottoms = {kLeakyInput,
                 {.shape = {3, 1}, .values = {1, 1, 1}, .gradient = false},
                 {.shape = {1, 1}, .values = {8}, .gradient = false}},
     .tops = 2,
     .expected = {{8, 6, 4}, {4}},
     .finite_differences = false},
    {.name = "other_cont",
     .bottoms = {kLeakyInput, {.shape = {3, 2}, .gradient = false}},
     .error = "steps x streams"},
};
LAYER_TESTS(LeakySum, kLeakySumCases);

class RecurrentBaseTest : public ModeTest {};
RUN_IN_BOTH_MODES(RecurrentBaseTest);

TEST_P(RecurrentBaseTest, CarriesItsStateOverAndFollowsSharedWeights) {
  const std::string text = InputText("x", {2, 1}) + InputText("cont", {2, 1}) +
                           LayerText("sum", "LeakySum", "x cont", "h");
  const auto net = MakeNet(text, TEST);
  const auto trained = MakeNet(text);
  net->ShareTrainedLayersWith(trained.get());
  trained->params()[0]->mutable_cpu_data()[0] = 2;
  for (Blob<float>* input : net->input_blobs()) caffe_set(2, 1.0F, input->mutable_cpu_data());
  const auto pass = [&] { return ValuesOf(net->Forward()[0]->variable().data()); };
  EXPECT_EQ(pass(), (Values{1, 3}));
  EXPECT_EQ(pass(), (Values{7, 15}));
  dynamic_cast<RecurrentLayer<float>&>(*net->layer_by_name("sum")).Reset();
  EXPECT_EQ(pass(), (Values{1, 3}));
}

}  // namespace
}  // namespace testing
}  // namespace caffe
