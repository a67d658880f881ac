#include "caffe/core/side_work.hpp"

#include <algorithm>
#include <set>

namespace caffe {
namespace {

/// What the later launches of the main queue do.
class LaterUses {
 public:
  void Add(const Footprint& launch) {
    read_.insert(launch.reads.begin(), launch.reads.end());
    written_.insert(launch.writes.begin(), launch.writes.end());
  }

  bool MustWaitFor(const Footprint& launch) const {
    const auto is_written = [&](int buffer) { return written_.contains(buffer); };
    const auto is_used = [&](int buffer) { return is_written(buffer) || read_.contains(buffer); };
    return std::ranges::any_of(launch.reads, is_written) ||
           std::ranges::any_of(launch.writes, is_used);
  }

 private:
  std::set<int> read_;
  std::set<int> written_;
};

}  // namespace

// Goes from the last launch to the first. A batch stands where its last launch stood, and may run
// until the next batch.
std::vector<Turn> PlanSideWork(std::span<const Footprint> launches, Index batch_bytes,
                               const KeepBuffer& keep) {
  std::vector<std::vector<Turn>> turns_at(launches.size());
  LaterUses later;
  int until = static_cast<int>(launches.size()) - 1;
  int batch = -1;
  Index bytes = 0;
  const auto keeps = [&](int buffer) { return keep(buffer, until); };
  for (int i = until; i >= 0; --i) {
    const Footprint& launch = launches[i];
    if (launch.may_go_aside && !later.MustWaitFor(launch) &&
        std::ranges::all_of(launch.reads, keeps) && std::ranges::all_of(launch.writes, keeps)) {
      if (batch < 0) batch = i;
      turns_at[batch].push_back({i, QueueRole::kSide});
      bytes += launch.bytes;
      continue;
    }
    turns_at[i].push_back({i});
    later.Add(launch);
    if (batch < 0 || bytes < batch_bytes) continue;
    until = batch;
    batch = -1;
    bytes = 0;
  }

  std::vector<Turn> turns;
  for (std::vector<Turn>& here : turns_at) {
    if (!here.empty()) here.back().begins_batch = here.back().queue == QueueRole::kSide;
    turns.insert(turns.end(), here.rbegin(), here.rend());
  }
  return turns;
}

}  // namespace caffe
