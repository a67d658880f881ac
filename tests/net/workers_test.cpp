// Nets that share their weights, as the workers of a service do.
#include <fmt/format.h>

#include <thread>

#include "caffe/runtime/host_pool.hpp"
#include "support/modes.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

constexpr Index kWorkerChannels = 128;
constexpr Index kWorkerWeightBytes = kWorkerChannels * kWorkerChannels * 9 * 4;

class WorkersTest : public ModeTest {
 protected:
  /// On a device, SPATIAL repacks its filters.
  static std::unique_ptr<Net<float>> Worker(const Net<float>* owner = nullptr, int groups = 1) {
    auto net = MakeNet(
        InputText("x", {1, kWorkerChannels * groups, 3, 3}) +
            LayerText("y", "Convolution", "x", "y",
                      fmt::format("convolution_param {{ num_output: {} kernel_size: 3 pad: 1 "
                                  "group: {} engine: INTEL_SPATIAL }}",
                                  kWorkerChannels, groups)),
        TEST);
    if (owner != nullptr) net->ShareTrainedLayersWith(owner);
    return net;
  }

  static Values Answer(Net<float>& net, int size) {
    HostArray x(ElementType::kReal, {1, net.input_blobs()[0]->channels(), size, size});
    std::ranges::copy(RandomValues(x.count(), size), x.data<float>());
    const HostArray y = net.Run({{"x", x}}).at("y");
    return {y.data<float>(), y.data<float>() + y.count()};
  }

  static Index ReservedBytes() {
    return GetParam() == Caffe::GPU ? TestDevice()->statistics().reserved_bytes
                                    : HostPool().reserved_bytes();
  }
};
RUN_IN_BOTH_MODES(WorkersTest);

TEST_P(WorkersTest, FurtherOnesHoldNoCopyOfThePackedWeights) {
  const auto owner = Worker();
  // The image is tiny, since on a large GPU each worker also holds split sums of it.
  const auto warm_up = [](Net<float>& net) {
    for (int pass = 0; pass < 3; ++pass) Answer(net, 2);
  };
  warm_up(*owner);
  const Index before = ReservedBytes();
  std::vector<std::unique_ptr<Net<float>>> workers(12);
  for (auto& worker : workers) warm_up(*(worker = Worker(owner.get())));
  EXPECT_LT(ReservedBytes() - before, kWorkerWeightBytes);
}

TEST_P(WorkersTest, AllFollowNewWeightsAndOutliveTheirOwner) {
  auto owner = Worker();
  const auto worker = Worker(owner.get());
  const auto apart = Worker();
  const Values first = Answer(*apart, 3);
  for (int pass = 0; pass < 3; ++pass) {
    EXPECT_EQ(Answer(*owner, 3), first);
    EXPECT_EQ(Answer(*worker, 3), first);
  }
  FillRandomly(owner->params()[0]->variable().data(), 77);
  const Values second = Answer(*owner, 3);
  EXPECT_NE(second, first);
  EXPECT_EQ(Answer(*apart, 3), first);
  owner = nullptr;
  FillRandomly(apart->params()[0]->variable().data(), 77);
  EXPECT_EQ(Answer(*apart, 3), second);
  EXPECT_EQ(Answer(*worker, 3), second);
}

TEST_P(WorkersTest, OneThatGroupsTheWeightsOtherwisePacksThemItself) {
  const auto owner = Worker();
  const Values expected = Answer(*Worker(nullptr, 2), 3);
  Answer(*owner, 3);
  EXPECT_EQ(Answer(*Worker(owner.get(), 2), 3), expected);
}

TEST_P(WorkersTest, ThreadsWithChangingSizesGetTheAnswersOfANetAlone) {
  const auto owner = Worker();
  std::vector<Values> expected(6);
  for (int size = 2; size < 6; ++size) expected[size] = Answer(*Worker(), size);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread, worker = Worker(owner.get())] {
      for (int call = thread; call < thread + 12; ++call) {
        EXPECT_EQ(Answer(*worker, 2 + call % 4), expected[2 + call % 4]);
      }
    });
  }
}

}  // namespace
}  // namespace caffe::testing
