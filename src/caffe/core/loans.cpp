#include "caffe/core/loans.hpp"

#include <algorithm>

namespace caffe {
namespace {

/// By borrower.
std::array<std::atomic<int>, 2> loans_in_process;

}  // namespace

Loans::~Loans() {
  for (const Borrower borrower : {Borrower::kPointer, Borrower::kView}) {
    if (Any(borrower)) Count(borrower, -counts_[static_cast<int>(borrower)]);
  }
}

void Loans::Open(const Loan& loan) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(open_, &loan) > 0) return;
  open_.push_back(&loan);
  Count(loan.borrower, 1);
}

void Loans::Close(const Loan& loan) {
  const std::scoped_lock lock(mutex_);
  Count(loan.borrower, -static_cast<int>(std::erase(open_, &loan)));
}

void Loans::CloseAll(Borrower borrower) {
  const std::scoped_lock lock(mutex_);
  const auto is_theirs = [&](const Loan* loan) { return loan->borrower == borrower; };
  Count(borrower, -static_cast<int>(std::erase_if(open_, is_theirs)));
}

bool Loans::AnyInProcess(Borrower borrower) {
  return loans_in_process[static_cast<int>(borrower)] > 0;
}

bool Loans::Any(Borrower borrower, const std::function<bool(const Loan&)>& matches) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(
      open_, [&](const Loan* loan) { return loan->borrower == borrower && matches(*loan); });
}

void Loans::Count(Borrower borrower, int change) {
  counts_[static_cast<int>(borrower)] += change;
  loans_in_process[static_cast<int>(borrower)] += change;
}

}  // namespace caffe
