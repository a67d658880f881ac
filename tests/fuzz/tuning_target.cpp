#include <fmt/format.h>

#include "caffe/tuning/result.hpp"
#include "fuzz/targets.hpp"

namespace caffe::fuzz {

void TuningResults(Choices& choices) {
  tuning::Result written{.key = {"a device: 2", "1.0", "0badf00d", "n1 c1 k1 g1 3k1s1p0d1"},
                         .choice = {.algorithm = "implicit_gemm"},
                         .untuned_microseconds = choices.Below(60000) / 2.0,
                         .searched = choices.Below(10),
                         .candidates = 9};
  for (int count = choices.Below(7); count > 0; --count) {
    written.choice.variant.push_back(
        {std::string(choices.Below(3), 'm'), choices.Below(600) - 300});
  }
  const std::string intact = tuning::FormatResult(written);
  std::optional<tuning::Result> read = tuning::ParseResult(intact);
  Require(read && read->key == written.key && read->choice == written.choice &&
              tuning::FormatResult(*read) == intact,
          "a result is read as it was written");

  std::string damaged = intact;
  Damage(choices, damaged);
  Require(damaged == intact || !tuning::ParseResult(damaged), "damage is noticed");

  // A file that was edited, and given a checksum to match.
  std::string edited = intact.substr(0, intact.rfind("checksum: "));
  Damage(choices, edited);
  read = tuning::ParseResult(fmt::format("{}checksum: {}\n", edited, tuning::Checksum(edited)));
  Require(!read || (read->searched >= 0 && read->searched <= read->candidates &&
                    read->tuned_microseconds >= 0),
          "what is accepted makes sense");
}

}  // namespace caffe::fuzz
