// The search, on candidates whose time, error and failures are scripted.
#include "caffe/tuning/search.hpp"

#include "caffe/base/error.hpp"
#include "tuning/folder_test.hpp"

namespace caffe::tuning {
namespace {

/// Runs nothing. A launch takes as many milliseconds as it has items.
class ScriptedDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  void Launch(const KernelName& /*kernel*/, const Specialization& /*specialization*/,
              const Grid& grid, const Arguments& /*arguments*/, std::string_view scope) override {
    trace_.push_back({"", std::string(scope), 0, static_cast<uint64_t>(grid.items[0]) * 1000000});
  }
  void BeginTrace() override { trace_ = {{"", "another thread's layer", 0, 1U << 30}}; }
  std::vector<TracedLaunch> EndTrace() override { return trace_; }

  DeviceStatistics statistics() const override { return {}; }
  std::shared_ptr<Memory> Allocate(Index /*bytes*/) override { return nullptr; }
  std::shared_ptr<Memory> Reclaim(std::uint64_t /*id*/) override { return nullptr; }
  std::unique_ptr<BoundKernel> Bind(const KernelName& /*kernel*/,
                                    const Specialization& /*settings*/, const Grid& /*grid*/,
                                    std::string_view /*scope*/, QueueRole /*queue*/) override {
    return nullptr;
  }
  void AwaitOtherQueue(QueueRole /*queue*/) override {}
  bool HasBuilt(const KernelName& /*kernel*/, const Specialization& /*settings*/) override {
    return true;
  }
  const Memory& LeaseFaultBuffer() override { throw DeviceError("no kernel runs here"); }
  void Trim() override {}
  std::unique_ptr<Staging> CreateStaging(Index /*bytes*/) override { return nullptr; }
  std::unique_ptr<Staging> CreateExchangeStaging(Index /*bytes*/) override { return nullptr; }
  void Write(const Memory& /*to*/, Index /*at*/, std::span<const std::byte> /*from*/) override {}
  void Read(const Memory& /*from*/, Index /*at*/, std::span<std::byte> /*to*/) override {}
  void Finish() override {}
  std::optional<std::string> Refusal(const KernelName& /*kernel*/, const Specialization& /*with*/,
                                     Index /*group_size*/) override {
    return std::nullopt;
  }
  void RunExternal(std::string_view /*name*/, std::string_view /*scope*/,
                   const std::function<void(const NativeHandles&)>& /*enqueue*/) override {}
  void BindFault(std::string_view /*message*/, Arguments& /*arguments*/) override {}

 private:
  DeviceInfo info_;
  std::vector<TracedLaunch> trace_;
};

/// A candidate whose variant is its time, and whose name says what goes wrong.
Choice Taking(const char* name, Index milliseconds) { return {name, {{"ms", milliseconds}}}; }

class TuningSearchTest : public testing::TuningFolderTest {
 protected:
  std::optional<Result> SearchAmong(const std::vector<Choice>& candidates,
                                    const SearchLimits& limits = {}) {
    checked_.clear();
    const auto run = [](Context& ctx, const Choice& choice) {
      if (choice.algorithm == "fails_later") throw DeviceError("out of resources");
      ctx.Launch(Kernel<>("", ""), Specialization(DataType::kFloat),
                 Grid::Items(FieldOf(choice.variant, "ms")));
    };
    const auto error = [&](Context& /*ctx*/, const Choice& choice) {
      checked_.push_back(FieldOf(choice.variant, "ms"));
      if (choice.algorithm == "unbuildable") throw DeviceError("the build failed");
      if (choice.algorithm == "nan") return std::numeric_limits<double>::quiet_NaN();
      return choice.algorithm == "wrong" ? 2e-5 : 1e-6;
    };
    return Search({&device_, DataType::kFloat}, key_, candidates, {run, error, 1e-5}, limits);
  }

  std::string WinnerAmong(const std::vector<Choice>& candidates, const SearchLimits& limits = {}) {
    return SearchAmong(candidates, limits).value_or(Result{}).choice.ToString();
  }

  ScriptedDevice device_;
  const Key key_{"device", "driver", "kernels", "problem"};
  std::vector<Index> checked_;
};

TEST_F(TuningSearchTest, TheFastestRightCandidateWins) {
  const Result result =
      SearchAmong({Taking("a", 100), Taking("wrong", 1), Taking("nan", 2), Taking("unbuildable", 3),
                   Taking("fails_later", 4), Taking("b", 70), Taking("a", 80)})
          .value_or(Result{});
  EXPECT_EQ(result.choice.ToString(), "b ms=70");
  EXPECT_DOUBLE_EQ(result.untuned_microseconds, 100e3);
  EXPECT_DOUBLE_EQ(result.tuned_microseconds, 70e3);
  EXPECT_TRUE(result.is_complete());
}

TEST_F(TuningSearchTest, NoiseDoesNotDisplaceTheUntunedChoice) {
  EXPECT_EQ(WinnerAmong({Taking("a", 100), Taking("b", 99)}), "a ms=100");
}

TEST_F(TuningSearchTest, AWrongUntunedChoiceLoses) {
  EXPECT_EQ(WinnerAmong({Taking("wrong", 1), Taking("b", 99)}), "b ms=99");
}

TEST_F(TuningSearchTest, StoresNothingIfNothingIsRight) {
  EXPECT_FALSE(SearchAmong({Taking("wrong", 1), Taking("unbuildable", 2)}));
  EXPECT_FALSE(FindResult(key_));
}

TEST_F(TuningSearchTest, GivesUpOnAnAlgorithmThatIsFarBehind) {
  SearchAmong({Taking("a", 10), Taking("slow", 60), Taking("near", 30), Taking("slow", 61),
               Taking("near", 9)});
  EXPECT_EQ(checked_, (std::vector<Index>{10, 60, 30, 9}));
}

TEST_F(TuningSearchTest, GoesOnWhereItStopped) {
  const std::vector<Choice> candidates = {Taking("a", 100), Taking("a", 90), Taking("a", 95),
                                          Taking("a", 80)};
  EXPECT_FALSE(SearchAmong(candidates, {.deadline = Clock::now()}));
  EXPECT_EQ(WinnerAmong(candidates, {.depth = 3}), "a ms=90");
  EXPECT_EQ(WinnerAmong(candidates), "a ms=80");
  EXPECT_EQ(checked_, (std::vector<Index>{100, 90, 80}));
  EXPECT_EQ(WinnerAmong(candidates), "a ms=80");
  EXPECT_TRUE(checked_.empty());
}

TEST_F(TuningSearchTest, StartsAfreshIfTheStoredChoiceIsNoCandidate) {
  StoreResult({.key = key_, .choice = Taking("a", -5), .searched = 2, .candidates = 2});
  EXPECT_EQ(WinnerAmong({Taking("a", 100), Taking("a", 90)}), "a ms=90");
}

}  // namespace
}  // namespace caffe::tuning
