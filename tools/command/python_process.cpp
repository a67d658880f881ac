#include "python_process.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "caffe/base/error.hpp"
#include "caffe/base/system_error.hpp"
#include "output_flags.hpp"

#ifndef CAFFE_PYTHON_EXECUTABLE
#define CAFFE_PYTHON_EXECUTABLE "python3"
#endif

namespace caffe::tools {
namespace {

constexpr const char* kPythonProgram = R"(import sys
try:
    from caffe._commands import main
except ImportError as error:
    sys.exit(f"error: this command needs pycaffe, which {sys.executable} cannot import: {error}")
main(*sys.argv[1:]))";

/// Ends in a null pointer, and points into `arguments`.
std::vector<const char*> PythonWords(const char* function,
                                     const std::vector<std::string>& arguments) {
  // A wheel's launcher names its own interpreter.
  const char* const named = std::getenv("CAFFE_PYTHON");
  // -P keeps the working folder, which may hold a checkout named caffe, off the module path.
  std::vector<const char*> words = {named != nullptr ? named : CAFFE_PYTHON_EXECUTABLE,
                                    "-P",
                                    "-c",
                                    kPythonProgram,
                                    function,
                                    FLAGS_output.c_str()};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);
  return words;
}

}  // namespace

void SetStandardInput(std::string_view bytes) {
  std::FILE* const file = std::tmpfile();
  if (file == nullptr || std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size() ||
      std::fseek(file, 0, SEEK_SET) != 0 || dup2(fileno(file), STDIN_FILENO) < 0) {
    throw FileError("cannot write a temporary file: {}", LastSystemError());
  }
}

void BecomePython(const char* function, const std::vector<std::string>& arguments) {
  const std::vector<const char*> words = PythonWords(function, arguments);
  execvp(words[0], const_cast<char* const*>(words.data()));
  throw ConfigError("this command needs Python, but cannot start {}: {}", words[0],
                    LastSystemError());
}

bool RunPython(const char* function) {
  const std::vector<const char*> words = PythonWords(function, {});
  pid_t child = 0;
  int status = 0;
  return posix_spawnp(&child, words[0], nullptr, nullptr, const_cast<char* const*>(words.data()),
                      environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace caffe::tools
