// Who has the address of a storage's home, and so may read or write it without telling anyone.
// Array::RefreshLent keeps such memory true, and is called whenever a borrower is about to run.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

namespace caffe {

enum class Borrower {
  /// From cpu_data() and its relatives. It is never given back and, as in Caffe, is true only in
  /// CPU mode (layers/lent_memory.hpp).
  kPointer,
  /// A numpy array. It is true in every mode, for as long as it lives.
  kView,
};

struct Loan {
  Borrower borrower;
  bool may_write;
  /// For a view that is the result of a pass, the number of the thread that got it; otherwise 0.
  int receiver = 0;
};

/// The open loans of one storage, each known by its address. Thread-safe.
class Loans {
 public:
  Loans() = default;
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;
  ~Loans();

  /// `loan` lives for as long as it is open. Opening or closing it again changes nothing.
  void Open(const Loan& loan);
  void Close(const Loan& loan);
  void CloseAll(Borrower borrower);

  /// Neither takes a lock.
  bool Any(Borrower borrower) const { return counts_[static_cast<int>(borrower)] > 0; }
  static bool AnyInProcess(Borrower borrower);

  bool Any(Borrower borrower, const std::function<bool(const Loan&)>& matches) const;

 private:
  void Count(Borrower borrower, int change);

  mutable std::mutex mutex_;
  std::vector<const Loan*> open_;
  std::array<std::atomic<int>, 2> counts_{};
};

}  // namespace caffe
