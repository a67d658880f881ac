#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "caffe/base/error.hpp"
#include "caffe/io/writer_lock.hpp"

namespace caffe {

/// Keeps a second live run from a `snapshot_prefix`. Solvers of one process may take turns on one,
/// as when a script makes its solver anew while the last is still referred to.
class PrefixClaim {
 public:
  /// Keeps other threads out for as long as it lives.
  struct Turn {
    std::shared_ptr<io::WriterLock> lock;
    std::unique_lock<std::recursive_mutex> among_threads;
  };

  /// Also keeps other processes out until Release. Throws FileError if another run is there.
  Turn Take(const std::string& prefix) {
    return WithContext(fmt::format("snapshot_prefix \"{}\"", prefix), [&] {
      if (!lock_) lock_ = io::WriterLock::Acquire(prefix);
      Turn turn{lock_, {lock_->turn(), std::try_to_lock}};
      if (!turn.among_threads) {
        throw FileError("a run on another thread is writing there. Choose another name");
      }
      return turn;
    });
  }

  void Release() { lock_.reset(); }

 private:
  std::shared_ptr<io::WriterLock> lock_;
};

}  // namespace caffe
