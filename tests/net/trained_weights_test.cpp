#include "caffe/net/trained_weights.hpp"

#include <gtest/gtest.h>

#include <string>

#include "support/nets.hpp"

namespace caffe::testing {
namespace {

std::unique_ptr<Net<float>> DenseNetOf(const std::string& first, const std::string& second,
                                       Index inputs = 4, const std::string& settings = "") {
  return MakeNet(InputText("x", {2, inputs}) + DenseText(first, "x", settings) +
                 DenseText(second, first, settings));
}

Values ParamValues(const Net<float>& net, int position) {
  return ValuesOf(net.params()[position]->variable().data());
}

NetParameter WeightsOf(const Net<float>& net) { return SaveWeights(net.impl().graph(), false); }

TEST(TrainedWeightsTest, LoadByLayerName) {
  const auto trained = DenseNetOf("a", "b");
  const auto net = DenseNetOf("b", "new");
  const Values untouched = ParamValues(*net, 2);
  ASSERT_NE(ParamValues(*net, 0), ParamValues(*trained, 2));
  net->CopyTrainedLayersFrom(WeightsOf(*trained));
  EXPECT_EQ(ParamValues(*net, 0), ParamValues(*trained, 2));
  EXPECT_EQ(ParamValues(*net, 1), ParamValues(*trained, 3));
  EXPECT_EQ(ParamValues(*net, 2), untouched);
}

TEST(TrainedWeightsTest, NoMatchIsAnError) {
  EXPECT_ERROR(DenseNetOf("a", "b")->CopyTrainedLayersFrom(WeightsOf(*DenseNetOf("c", "d"))),
               "these are for \"c\", \"d\", while the net needs \"a\", \"b\"");
}

TEST(TrainedWeightsTest, AMismatchChangesNothing) {
  const auto net = DenseNetOf("a", "b", 5);
  const Values before = ParamValues(*net, 2);
  EXPECT_ERROR(net->CopyTrainedLayersFrom(WeightsOf(*DenseNetOf("b", "a"))),
               "layer \"a\" (InnerProduct): parameter 0 is 4x5, but");
  EXPECT_EQ(ParamValues(*net, 2), before);
}

TEST(TrainedWeightsTest, SharingReachesEveryUserOfAParameter) {
  const auto owner = DenseNetOf("b", "other");
  const auto guest = DenseNetOf("a", "b", 4, "param { name: 'w' }");
  guest->ShareTrainedLayersWith(owner.get());
  owner->params()[0]->mutable_cpu_data()[0] = 7;
  EXPECT_EQ(ParamValues(*guest, 0)[0], 7);
  EXPECT_EQ(ParamValues(*guest, 2)[0], 7);
  EXPECT_NE(owner->params()[0]->cpu_diff(), guest->params()[2]->cpu_diff());
}

}  // namespace
}  // namespace caffe::testing
