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
  /// Keeps other threads and other machines out for as long as it lives. Only then does the folder
  /// hold a lock file, since scripts list it between their calls.
  struct Turn {
    std::shared_ptr<io::WriterLock> lock;
    std::unique_lock<std::recursive_mutex> among_threads;
  };

  /// Also keeps this machine's other processes out until Release.
  /// Throws FileError if another run is there.
  Turn Take(const std::string& prefix) {
    return WithContext(fmt::format("snapshot_prefix \"{}\"", prefix), [&] {
      const auto local = io::WriterLock::Acquire(prefix, io::WriterLock::Reach::kThisMachine);
      const auto global = io::WriterLock::Acquire(prefix);
      Turn turn{global, {global->turn(), std::try_to_lock}};
      if (!turn.among_threads) {
        throw FileError("a run on another thread is writing there. Choose another name");
      }
      lock_ = local;
      return turn;
    });
  }

  void Release() { lock_.reset(); }

 private:
  std::shared_ptr<io::WriterLock> lock_;
};

}  // namespace caffe
