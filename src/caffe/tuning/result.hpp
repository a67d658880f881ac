// What tuning has found for one problem, and its text. docs/formats.md defines the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "caffe/tuning/variant.hpp"

namespace caffe::tuning {

/// One way to run a problem.
struct Choice {
  std::string algorithm;
  Variant variant;

  /// "fft side=32 scratch_mib=16".
  std::string ToString() const;
  bool operator==(const Choice&) const = default;
};

/// All that a result depends on. Each part is one line of printable ASCII.
struct Key {
  std::string device;
  std::string driver;
  std::string kernels;
  std::string problem;

  bool operator==(const Key&) const = default;
};

struct Result {
  Key key;
  Choice choice;
  double untuned_microseconds = 0;  ///< 0 if the untuned choice was wrong, or did not run.
  double tuned_microseconds = 0;
  /// How far down its list of candidates the search has come.
  Index searched = 0;
  Index candidates = 0;

  bool is_complete() const { return searched == candidates; }
};

std::string FormatResult(const Result& result);

/// Nothing unless `text` is a whole, undamaged result in this version of the format. Never throws.
/// Whether the choice can run is for the caller to judge.
std::optional<Result> ParseResult(std::string_view text);

/// The CRC-32 of `text`, as eight hexadecimal digits.
std::string Checksum(std::string_view text);

}  // namespace caffe::tuning
