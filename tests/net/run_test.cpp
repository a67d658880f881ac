// Net::Run, and the integers and folded blobs that it serves.
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <thread>

#include "caffe/net.hpp"
#include "support/errors.hpp"

namespace caffe::testing {
namespace {

NetParameter NetOfText(const std::string& text) {
  NetParameter net;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &net));
  return net;
}

template <typename T>
HostArray ListOf(const std::vector<T>& values) {
  return HostArray({static_cast<int>(values.size())}, values.data());
}

template <typename T>
std::vector<T> ValuesIn(const HostArray& array) {
  std::vector<T> values(array.count());
  std::copy_n(array.data<T>(), array.count(), values.begin());
  return values;
}

using Int64s = std::vector<std::int64_t>;

constexpr const char* kQuotientNet = R"(
    layer { type: "Input" top: ["a", "b"] input_param { shape { dim: 1 } type: INT64 } }
    layer { type: "Div" bottom: ["a", "b"] top: "quotient" }
    layer { type: "Mul" bottom: ["quotient", "b"] top: "product" }
    layer { type: "Equal" bottom: ["product", "a"] top: "divides" }
    layer { type: "Sub" bottom: ["a", "product"] top: "rest" })";

TEST(RunTest, IntegersAreExactFarBeyondFloats) {
  Net<float> net(NetOfText(kQuotientNet));
  const auto outputs = net.Run(
      {{"a", ListOf(Int64s{(1LL << 52) + 1, -7, 16'777'217})}, {"b", ListOf(Int64s{2, 2, 1})}});
  EXPECT_EQ(ValuesIn<std::int64_t>(outputs.at("rest")), (Int64s{1, -1, 0}));
  EXPECT_EQ(ValuesIn<bool>(outputs.at("divides")), (std::vector{false, false, true}));
  EXPECT_ERROR(outputs.at("rest").data<float>(), "int64 was read as real");
}

TEST(RunTest, ComparesSmallAndLargeIntegersInTurn) {
  Net<float> net(NetOfText(R"(
      layer { type: "Input" top: ["a", "b"] input_param { shape { dim: 1 } type: INT64 } }
      layer { type: "Less" bottom: ["a", "b"] top: "less" })"));
  for (const std::int64_t middle : Int64s{0, 1 << 24, 7, -(1 << 24), 1LL << 40, (1 << 24) - 1}) {
    const auto outputs = net.Run({{"a", ListOf(Int64s{middle - 1, middle, middle, middle + 1})},
                                  {"b", ListOf(Int64s{middle, middle, middle + 1, middle})}});
    EXPECT_EQ(ValuesIn<bool>(outputs.at("less")), (std::vector{true, false, true, false}))
        << middle;
  }
}

TEST(RunTest, RefusesWhatItCannotGetRight) {
  Net<float> net(NetOfText(kQuotientNet));
  const HostArray one = ListOf(Int64s{1});
  EXPECT_ERROR(net.Run({{"a", ListOf(Int64s{(1LL << 60)})}, {"b", one}}), "exact only up to 2^53");
  EXPECT_ERROR(net.Run({{"a", one}, {"b", ListOf(Int64s{0})}}), "division by zero");
  EXPECT_ERROR(net.Run({{"a", ListOf(std::vector{0.5F})}, {"b", one}}),
               "cannot take the value 0.5");
  EXPECT_ERROR(net.Run({{"a", one}}), "inputs are [a, b]");
  EXPECT_ERROR(net.Run({{"a", one}, {"b", HostArray(ElementType::kInt64, {1, 1})}}), "has 1 axes");
  EXPECT_EQ(net.Run({{"a", one}, {"b", one}}).size(), 2);
}

/// y is the last two elements of x, times their positions.
constexpr const char* kTailNet = R"(
    layer { type: "Input" top: "x" input_param { shape { dim: 3 } } }
    layer { type: "Shape" bottom: "x" top: "end" }
    layer { type: "Sub" bottom: "end" top: "start" operand_param { second: 2 } }
    layer { type: "Constant" top: "step" constant_param { type: INT64 int_value: 1 } }
    layer { type: "Range" bottom: ["start", "end", "step"] top: "positions" }
    layer { type: "StridedSlice" bottom: ["x", "start", "end"] top: "tail" }
    layer { type: "Mul" bottom: ["tail", "positions"] top: "y" })";

TEST(RunTest, ShapeArithmeticFollowsEachSizeOnSeveralThreads) {
  Net<float> net(NetOfText(kTailNet));
  std::vector<std::jthread> threads;
  for (int size = 2; size < 6; ++size) {
    threads.emplace_back([&net, size] {
      const HostArray x = ListOf(std::vector(size, 10.0F));
      const std::vector<float> expected = {10.0F * static_cast<float>(size - 2),
                                           10.0F * static_cast<float>(size - 1)};
      for (int call = 0; call < 20; ++call)
        EXPECT_EQ(ValuesIn<float>(net.Run({{"x", x}}).at("y")), expected);
    });
  }
}

TEST(RunTest, APassAfterSteadyOnesSeesWhatWasChanged) {
  Net<float> net(NetOfText(kTailNet));
  const auto steady_result = [&](const std::vector<float>& x) {
    std::vector<float> first = ValuesIn<float>(net.Run({{"x", ListOf(x)}}).at("y"));
    for (int pass = 0; pass < 2; ++pass) {
      EXPECT_EQ(ValuesIn<float>(net.Run({{"x", ListOf(x)}}).at("y")), first);
    }
    return first;
  };
  EXPECT_EQ(steady_result({1, 2, 3}), (std::vector{2.0F, 6.0F}));
  EXPECT_EQ(steady_result({1, 2, 3, 4}), (std::vector{6.0F, 12.0F}));
  // A folded value, with every shape as it was.
  net.blob_by_name("step")->mutable_cpu_data()[0] = 2;
  EXPECT_EQ(steady_result({1, 2, 3, 4}), (std::vector{6.0F, 8.0F}));
}

TEST(RunTest, LeavesTheNetKeepingItsBlobsForForward) {
  Net<float> net(NetOfText(std::string(kTailNet) + " force_backward: true"));
  net.Run({{"x", ListOf(std::vector{1.0F, 2.0F, 3.0F, 4.0F})}});
  net.Forward();
  EXPECT_EQ(net.blob_by_name("tail")->cpu_data()[0], 3);
  std::fill_n(net.blob_by_name("y")->mutable_cpu_diff(), 2, 1.0F);
  net.Backward();
  const float* const gradient = net.blob_by_name("x")->cpu_diff();
  EXPECT_EQ(std::vector(gradient, gradient + 4), (std::vector{0.0F, 0.0F, 2.0F, 3.0F}));
}

TEST(RunTest, NothingWorksInPlaceOnAConstant) {
  EXPECT_ERROR(Net<float>(NetOfText(R"(
      layer { type: "Constant" top: "c" constant_param { value: 1 } }
      layer { type: "Exp" bottom: "c" top: "c" })")),
               "in place on a constant");
}

}  // namespace
}  // namespace caffe::testing
