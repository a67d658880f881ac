#include "caffe/solver/parallel/thread_ranks.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "caffe/ops/update/mean_of_arrays.hpp"
#include "caffe/settings.hpp"

namespace caffe {
namespace {

/// What the threads share.
struct MeetingPlace {
  explicit MeetingPlace(int count) : offers(count) {}

  /// What each rank lends to the others between two meetings.
  std::vector<std::span<const Communicator::Bytes>> offers;

  std::mutex mutex;  ///< Guards what follows.
  std::condition_variable changed;
  int arrived = 0;
  Index meetings = 0;
  std::optional<int> first_to_leave;
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(int rank, std::shared_ptr<MeetingPlace> place)
      : Communicator(rank, std::vector<int>(place->offers.size())), place_(std::move(place)) {}

  /// The same sums as by messages, without the copies.
  void Average(Bytes values, DataType type) override {
    const std::vector<Bytes> offer(size(), values);
    std::vector<std::byte*> shares(size());
    Visit(offer, offer, [&] {
      for (int peer = 0; peer < size(); ++peer) {
        shares[peer] = ShareOf(OfferOf(peer), rank(), size()).data();
      }
      const Index count = std::ssize(ShareOf(values, rank(), size())) / SizeOf(type);
      ops::MeanOfArrays(count, {shares, type}, {shares, type});
    });
  }

  void Abandon() override {
    const std::scoped_lock lock(place_->mutex);
    if (!place_->first_to_leave) place_->first_to_leave = rank();
    place_->changed.notify_all();
  }

 private:
  void Swap(std::span<const Bytes> outgoing, std::span<const Bytes> incoming) override {
    Visit(outgoing, incoming, [&] {
      for (int peer = 0; peer < size(); ++peer) {
        std::ranges::copy(OfferOf(peer), incoming[peer].begin());
      }
    });
  }

  Bytes OfferOf(int peer) const { return place_->offers[peer][rank()]; }

  /// Calls `use` while all ranks' offers stand, if those for this one are as large as `expected`.
  template <typename Use>
  void Visit(std::span<const Bytes> offer, std::span<const Bytes> expected, const Use& use) {
    place_->offers[rank()] = offer;
    Meet(true);
    int peer = 0;
    while (peer < size() && OfferOf(peer).size() == expected[peer].size()) ++peer;
    if (peer == size()) use();
    // Everyone is sure to come, and until then may be using this rank's memory.
    Meet(false);
    if (peer < size()) throw OutOfStep(peer);
  }

  void Meet(bool may_fail) {
    MeetingPlace& place = *place_;
    std::unique_lock lock(place.mutex);
    const Index meeting = place.meetings;
    const auto has_failed = [&] { return may_fail && place.first_to_leave.has_value(); };
    if (!has_failed() && ++place.arrived == size()) {
      place.arrived = 0;
      ++place.meetings;
      place.changed.notify_all();
    }
    place.changed.wait(lock, [&] { return place.meetings != meeting || has_failed(); });
    if (place.meetings == meeting) throw Abandoned(*place.first_to_leave);
  }

  std::shared_ptr<MeetingPlace> place_;
};

}  // namespace

void RunThreadRanks(int count, const std::function<void(std::shared_ptr<Communicator>)>& work) {
  const auto place = std::make_shared<MeetingPlace>(count);
  std::vector<std::exception_ptr> causes(count);
  std::vector<std::exception_ptr> consequences(count);
  const auto run = [&](int rank) {
    Caffe::set_solver_count(count);
    Caffe::set_solver_rank(rank);
    const auto communicator = std::make_shared<ThreadCommunicator>(rank, place);
    try {
      work(communicator);
    } catch (const PeerError&) {
      consequences[rank] = std::current_exception();
    } catch (...) {
      causes[rank] = std::current_exception();
    }
    communicator->Abandon();
  };
  {
    std::vector<std::jthread> others;
    for (int rank = 1; rank < count; ++rank) others.emplace_back(run, rank);
    run(0);
  }
  Caffe::set_solver_count(1);
  Caffe::set_solver_rank(0);
  for (const std::vector<std::exception_ptr>* errors : {&causes, &consequences}) {
    for (int rank = 0; rank < count; ++rank) {
      const std::exception_ptr& error = (*errors)[rank];
      if (error) WithContext(fmt::format("rank {}", rank), [&] { std::rethrow_exception(error); });
    }
  }
}

}  // namespace caffe
