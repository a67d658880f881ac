#include "command.hpp"

#include "caffe/base/error.hpp"

DEFINE_int32(iterations, 50, "How many passes. Without it, test covers its whole set if it can.");

namespace caffe::tools {

std::vector<std::string>& Operands() {
  static std::vector<std::string> operands;
  return operands;
}

const std::string& RequiredFlag(std::string_view name, const std::string& value) {
  if (value.empty()) throw ConfigError("this command needs -{} FILE. Add -help for more", name);
  return value;
}

bool IsFlagGiven(const char* name) { return !gflags::GetCommandLineFlagInfoOrDie(name).is_default; }

int NamedIterations() {
  if (FLAGS_iterations < 1) {
    throw ConfigError("-iterations is {}, but must be at least 1", FLAGS_iterations);
  }
  return FLAGS_iterations;
}

}  // namespace caffe::tools
