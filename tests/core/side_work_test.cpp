#include "caffe/core/side_work.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "caffe/core/random.hpp"

namespace caffe {
namespace {

/// The launches in their new order: "|" before a batch, and a letter for one in the side queue.
std::string SpellTurns(const std::vector<Turn>& turns) {
  std::string spelling;
  for (const Turn& turn : turns) {
    if (turn.begins_batch) spelling += '|';
    spelling += static_cast<char>((turn.queue == QueueRole::kSide ? 'a' : '0') + turn.launch);
  }
  return spelling;
}

bool Conflict(const Footprint& a, const Footprint& b) {
  const auto meet = [](const std::vector<int>& x, const std::vector<int>& y) {
    return std::ranges::find_first_of(x, y) != x.end();
  };
  return meet(a.writes, b.writes) || meet(a.writes, b.reads) || meet(a.reads, b.writes);
}

TEST(SideWorkTest, WeightGradientsGoAsideInBatches) {
  std::vector<Footprint> launches;
  for (int layer = 0; layer < 4; ++layer) {
    launches.push_back({{layer}, {}, 10, true});
    launches.push_back({{layer}, {layer + 1}, 10, false});
  }
  const auto any = [](int /*buffer*/, int /*until*/) { return true; };
  const auto all_but_one = [](int buffer, int /*until*/) { return buffer != 1; };
  EXPECT_EQ(SpellTurns(PlanSideWork(launches, 20, any)), "1|ac35|eg7");
  EXPECT_EQ(SpellTurns(PlanSideWork(launches, 20, all_but_one)), "|a1235|eg7");
  launches[5].writes.push_back(2);
  EXPECT_EQ(SpellTurns(PlanSideWork(launches, 20, any)), "|a1345|cg7");
}

std::vector<Footprint> RandomLaunches(std::uint32_t seed) {
  RandomSequence random({seed, 0});
  std::vector<Footprint> launches;
  launches.reserve(40);
  for (int i = 0; i < 40; ++i) {
    const auto recent = [&] { return i + static_cast<int>(random.Below(6)); };
    launches.push_back({{recent(), recent()}, {recent()}, random.Below(10), random.Below(3) > 0});
  }
  return launches;
}

/// Checks turn `i` against the later ones. `kept_until` has what the plan asked of each buffer.
void ExpectNoRace(const std::vector<Footprint>& launches, const std::vector<Turn>& turns, int i,
                  const std::map<int, int>& kept_until) {
  const Footprint& launch = launches[turns[i].launch];
  bool is_running = turns[i].queue == QueueRole::kSide;
  for (int j = i + 1; j < std::ssize(turns); ++j) {
    is_running = is_running && !turns[j].begins_batch;
    const bool meet = is_running && turns[j].queue == QueueRole::kMain;
    if (meet) {
      EXPECT_GE(kept_until.at(launch.reads[0]), turns[j].launch);
    }
    if (!Conflict(launch, launches[turns[j].launch])) continue;
    EXPECT_LT(turns[i].launch, turns[j].launch);
    EXPECT_FALSE(meet);
  }
}

TEST(SideWorkTest, LaunchesThatShareABufferKeepTheirOrderAndNeverMeet) {
  Index batches = 0;
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<Footprint> launches = RandomLaunches(seed);
    std::map<int, int> kept_until;
    const std::vector<Turn> turns = PlanSideWork(launches, 6, [&](int buffer, int until) {
      if (buffer % 11 == 0) return false;
      kept_until[buffer] = std::max(kept_until[buffer], until);
      return true;
    });
    ASSERT_EQ(turns.size(), launches.size());
    batches += std::ranges::count(turns, true, &Turn::begins_batch);
    for (int i = 0; i < std::ssize(turns); ++i) ExpectNoRace(launches, turns, i, kept_until);
  }
  EXPECT_GT(batches, 200);
}

}  // namespace
}  // namespace caffe
