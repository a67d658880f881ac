#include "support/command.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <utility>

namespace caffe::testing {

CaffeProcess::CaffeProcess(const std::string& arguments, std::string_view variables) {
  const std::string script = fmt::format("echo $$; PATH='{}':$PATH; exec env {} caffe {} 2>&1",
                                         CAFFE_TOOLS_FOLDER, variables, arguments);
  pipe_ = popen(script.c_str(), "r");
  ReadUntil("\n");
  pid_ = std::stoi(std::exchange(output_, ""));
}

CaffeProcess::~CaffeProcess() {
  if (pipe_ == nullptr) return;
  Send(SIGKILL);
  Finish();
}

bool CaffeProcess::ReadUntil(std::string_view text) {
  for (std::array<char, 4096> line{}; std::fgets(line.data(), line.size(), pipe_) != nullptr;) {
    output_ += line.data();
    if (std::string_view(line.data()).find(text) != std::string_view::npos) return true;
  }
  return false;
}

void CaffeProcess::Send(int signal) const { kill(pid_, signal); }

int CaffeProcess::Finish() {
  while (ReadUntil("\n")) {
  }
  const int status = pclose(std::exchange(pipe_, nullptr));
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

std::string CommandOutput(const std::string& arguments, int expected_status,
                          std::string_view variables) {
  CaffeProcess process(arguments, variables);
  EXPECT_EQ(process.Finish(), expected_status) << arguments << '\n' << process.output();
  return process.output();
}

void ExpectLines(const std::string& output, std::initializer_list<const char*> lines) {
  for (const char* line : lines) EXPECT_PRED_FORMAT2(::testing::IsSubstring, line, output);
}

}  // namespace caffe::testing
