#include "caffe/solver/parallel/socket_ranks.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "caffe/base/system_error.hpp"

namespace caffe {
namespace {

constexpr std::chrono::minutes kTimeToConnect{5};
constexpr std::chrono::milliseconds kTimeBetweenAttempts{10};

class UnixSocket {
 public:
  explicit UnixSocket(int descriptor = -1) : descriptor_(descriptor) {}
  UnixSocket(UnixSocket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  UnixSocket& operator=(UnixSocket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~UnixSocket() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

class SocketAddress {
 public:
  SocketAddress(const std::string& folder, int rank) {
    const std::string path = fmt::format("{}/{}", folder, rank);
    if (path.size() >= sizeof(address_.sun_path)) {
      throw ConfigError("{} is too long for the name of a socket. Set TMPDIR to a short one", path);
    }
    path.copy(address_.sun_path, path.size());
  }

  const char* path() const { return address_.sun_path; }
  /// Whether `operation`, which is bind or connect, succeeded.
  template <typename Operation>
  bool Try(Operation operation, const UnixSocket& socket) const {
    return operation(socket.get(), reinterpret_cast<const sockaddr*>(&address_),
                     sizeof(address_)) == 0;
  }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
};

/// A message on its way in or out: its size, and then its bytes.
class SocketMessage {
 public:
  explicit SocketMessage(Communicator::Bytes body)
      : body_(body), stated_size_(body.size()), moved_(body.empty() ? kHeaderBytes : 0) {}

  bool is_done() const { return moved_ == kHeaderBytes + body_.size(); }
  bool has_wrong_size() const { return moved_ >= kHeaderBytes && stated_size_ != body_.size(); }

  /// Moves what `operation`, send or recv, takes without waiting. False if the peer is gone.
  template <typename Operation>
  bool Advance(Operation operation, int descriptor) {
    if (is_done()) return true;
    const Communicator::Bytes rest =
        moved_ < kHeaderBytes ? std::as_writable_bytes(std::span(&stated_size_, 1)).subspan(moved_)
                              : body_.subspan(moved_ - kHeaderBytes);
    const ssize_t moved =
        operation(descriptor, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (moved > 0) moved_ += moved;
    return moved > 0 || (moved < 0 && (errno == EAGAIN || errno == EINTR));
  }

 private:
  static constexpr size_t kHeaderBytes = sizeof(std::uint64_t);

  Communicator::Bytes body_;
  std::uint64_t stated_size_;
  size_t moved_;
};

class SocketCommunicator final : public Communicator {
 public:
  SocketCommunicator(const std::string& folder, int rank, int count)
      : Communicator(rank, std::vector<int>(count)), peers_(count) {
    const SocketAddress own(folder, rank);
    const UnixSocket listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!own.Try(bind, listener) || listen(listener.get(), count) != 0) {
      throw ConfigError(
          "cannot listen at {}: {}. Give each process its own solver_rank, and each run a new uid",
          own.path(), LastSystemError());
    }
    for (int peer = 0; peer < rank; ++peer) Call(SocketAddress(folder, peer), peer);
    for (int later = rank + 1; later < count; ++later) Answer(listener);
    unlink(own.path());
    rmdir(folder.c_str());  // Succeeds for the last rank to get here.
  }

  void Abandon() override {
    for (const UnixSocket& peer : peers_) shutdown(peer.get(), SHUT_RDWR);
  }

 private:
  template <typename Attempt>
  void Await(const Attempt& attempt) const {
    while (!attempt()) {
      if (std::chrono::steady_clock::now() > deadline_) {
        throw PeerError("not all {} ranks have come within {} minutes", size(),
                        kTimeToConnect.count());
      }
      std::this_thread::sleep_for(kTimeBetweenAttempts);
    }
  }

  void Call(const SocketAddress& address, int peer) {
    Await([&] {
      peers_[peer] = UnixSocket(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
      return address.Try(connect, peers_[peer]);
    });
    const std::array<int, 2> greeting = {rank(), size()};
    if (send(peers_[peer].get(), greeting.data(), sizeof(greeting), MSG_NOSIGNAL) < 0) {
      throw Abandoned(peer);
    }
  }

  void Answer(const UnixSocket& listener) {
    UnixSocket caller;
    Await([&] {
      caller = UnixSocket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      return caller.get() >= 0;
    });
    std::array<int, 2> greeting{};
    ssize_t received = 0;
    do {
      received = recv(caller.get(), greeting.data(), sizeof(greeting), MSG_WAITALL);
    } while (received < 0 && errno == EINTR);
    if (std::cmp_not_equal(received, sizeof(greeting))) {
      throw PeerError("a rank ended while the ranks were meeting");
    }
    const auto [peer, count] = greeting;
    if (count != size()) throw PeerError("another rank's solver_count is not {}", size());
    peers_.at(peer) = std::move(caller);
  }

  void Swap(std::span<const Bytes> outgoing, std::span<const Bytes> incoming) override {
    std::vector<SocketMessage> sends(outgoing.begin(), outgoing.end());
    std::vector<SocketMessage> receives(incoming.begin(), incoming.end());
    std::vector<pollfd> awaited;
    do {
      awaited.clear();
      for (int peer = 0; peer < size(); ++peer) {
        const int descriptor = peers_[peer].get();
        if (!receives[peer].Advance(recv, descriptor)) throw Abandoned(peer);
        if (receives[peer].has_wrong_size()) throw OutOfStep(peer);
        if (!sends[peer].Advance(send, descriptor)) throw Abandoned(peer);
        if (!receives[peer].is_done()) awaited.push_back({descriptor, POLLIN, 0});
        if (!sends[peer].is_done()) awaited.push_back({descriptor, POLLOUT, 0});
      }
      if (!awaited.empty()) poll(awaited.data(), awaited.size(), -1);
    } while (!awaited.empty());
  }

  const std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + kTimeToConnect;
  std::vector<UnixSocket> peers_;
};

}  // namespace

std::shared_ptr<Communicator> ConnectSocketRanks(const std::string& folder, int rank, int count) {
  if (rank < 0 || rank >= count) {
    throw ConfigError("solver_rank is {}, but must be below solver_count, {}", rank, count);
  }
  return std::make_shared<SocketCommunicator>(folder, rank, count);
}

}  // namespace caffe
