// Builds every program, as the `//!` lines at its top describe: `types:` names the data types
// (float and double if it is absent), and each `variant:` is one set of defines. A `ptx:` line is
// a target, a type and defines, for NVIDIA's devices.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "caffe/runtime/hidden_ptx.hpp"
#include "caffe/runtime/kernel_files.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

using WordList = std::vector<std::string>;

constexpr DataType kKernelTypes[] = {DataType::kFloat, DataType::kDouble, DataType::kHalf,
                                     DataType::kBFloat16};

/// The rest of each line of `text` that starts with `prefix`, in words.
std::vector<WordList> Directives(std::string_view text, std::string_view prefix) {
  std::vector<WordList> found;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(prefix)) continue;
    std::istringstream words(line.substr(prefix.size()));
    found.emplace_back(std::istream_iterator<std::string>(words),
                       std::istream_iterator<std::string>());
  }
  return found;
}

Specialization Specialized(DataType type, std::span<const std::string> defines) {
  Specialization specialization(type);
  for (const std::string& define : defines) {
    const size_t equals = define.find('=');
    specialization.Define(define.substr(0, equals), std::stoi(define.substr(equals + 1)));
  }
  return specialization;
}

std::vector<Specialization> SpecializationsOf(std::string_view text, const DeviceInfo& device) {
  const std::vector<WordList> stated = Directives(text, "//! types:");
  const WordList types = stated.empty() ? WordList{"float", "double"} : stated.front();
  std::vector<WordList> variants = Directives(text, "//! variant:");
  if (variants.empty()) variants.emplace_back();
  std::vector<Specialization> all;
  for (const DataType type : kKernelTypes) {
    if (!device.Supports(type) || std::ranges::find(types, NameOf(type)) == types.end()) continue;
    for (const WordList& variant : variants) all.push_back(Specialized(type, variant));
    for (const WordList& line : Directives(text, "//! ptx:")) {
      const bool suits = line[0] == "sm_90a" ? device.ptx_arch == 90 : device.ptx_arch >= 80;
      if (suits && line[1] == NameOf(type)) {
        all.push_back(Specialized(type, std::span(line).subspan(2)));
      }
    }
  }
  return all;
}

std::vector<std::string> ProgramPaths() {
  std::vector<std::string> paths;
  for (const KernelFile& file : KernelFiles()) {
    if (file.path.ends_with(".cl")) paths.emplace_back(file.path);
  }
  return paths;
}

class OpenCLKernelCompileTest : public ::testing::TestWithParam<std::string> {};

TEST_P(OpenCLKernelCompileTest, Builds) {
  REQUIRE_DEVICE();
  const KernelFile& file = *std::ranges::find(KernelFiles(), GetParam(), &KernelFile::path);
  const auto specializations = SpecializationsOf(file.text, TestDevice()->info());
  EXPECT_FALSE(specializations.empty());
  for (const Specialization& specialization : specializations) {
    if (const auto failure = TestDevice()->Refusal({file.path, ""}, specialization, 0)) {
      ADD_FAILURE() << *failure;
    }
  }
}

bool Succeeds(const std::string& command) { return std::system(command.c_str()) == 0; }

/// Clang checks the inline assembly's operands. ptxas, where there is one, checks its instructions.
void CompilePtx(std::string_view path, const WordList& line) {
  const std::string& target = line[0];
  const auto type =
      *std::ranges::find(kKernelTypes, line[1], [](DataType known) { return NameOf(known); });
  std::ofstream("program.cl") << AssembleProgram(path);
  ASSERT_TRUE(Succeeds(fmt::format(
      "clang -x cl -cl-std=CL1.2 -cl-no-stdinc -include opencl-c.h -target nvptx64-nvidia-nvcl "
      "-march=sm_80 -O2 -w -S program.cl -o program.ptx -DSTORE_TYPE={} -DPTX_ARCH={}{}",
      static_cast<int>(type), target.substr(3, 2),
      Specialized(type, std::span(line).subspan(2)).options())));
  EXPECT_TRUE(Succeeds("grep -q mma program.ptx"));
  // Makes it look like the driver's, and gives OpenCL's built-in functions empty bodies.
  ASSERT_TRUE(Succeeds(
      fmt::format("sed -i 's/^.target .*/.target {}/; s/^.version .*/.version 8.4/; s/^.extern //; "
                  "s/^;$/{{ ret; }}/' program.ptx",
                  target.substr(0, 5))));
  if (target == "sm_90a") {
    std::ostringstream hidden;
    hidden << std::ifstream("program.ptx").rdbuf();
    std::ofstream("program.ptx") << UncoverPtx(hidden.str());
  }
  if (!Succeeds("command -v ptxas >/dev/null")) return;
  EXPECT_TRUE(
      Succeeds(fmt::format("ptxas -w -arch={} program.ptx >log 2>&1 || ! cat log", target)));
}

using PtxCompileTest = FileTest;

TEST_F(PtxCompileTest, BuildsWithoutAGpu) {
  if (!Succeeds("command -v clang >/dev/null")) GTEST_SKIP() << "no clang";
  for (const KernelFile& file : KernelFiles()) {
    for (const WordList& line : Directives(file.text, "//! ptx:")) {
      SCOPED_TRACE(fmt::format("{} {}", file.path, fmt::join(line, " ")));
      CompilePtx(file.path, line);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, OpenCLKernelCompileTest, ::testing::ValuesIn(ProgramPaths()),
                         [](const auto& info) {
                           std::string name = info.param;
                           std::ranges::replace_if(
                               name, [](char c) { return c == '/' || c == '.'; }, '_');
                           return name;
                         });

}  // namespace
}  // namespace caffe::testing
