#include "caffe/runtime/kernel_files.hpp"

#include <algorithm>
#include <set>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

std::string_view KernelText(std::string_view path) {
  const auto files = KernelFiles();
  const auto file = std::ranges::find(files, path, &KernelFile::path);
  if (file == files.end()) throw DeviceError("the library holds no kernel file \"{}\"", path);
  return file->text;
}

/// `#line` keeps the places in a build log true to the files.
void AppendKernelFile(std::string_view path, const Specialization& specialization,
                      std::set<std::string_view>& taken, std::string& program) {
  if (!taken.insert(path).second) return;
  constexpr std::string_view kDirective = "#include \"";
  program += fmt::format("#line 1 \"{}\"\n", path);
  std::string_view rest = path == specialization.replaced_file()
                              ? std::string_view(specialization.replacement())
                              : KernelText(path);
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.starts_with(kDirective)) {
      const std::string_view quoted = line.substr(kDirective.size());
      AppendKernelFile(quoted.substr(0, quoted.find('"')), specialization, taken, program);
      program += fmt::format("#line {} \"{}\"\n", number + 1, path);
    } else {
      program.append(line).append("\n");
    }
  }
}

}  // namespace

std::string AssembleProgram(std::string_view path, const Specialization& specialization) {
  std::string program;
  std::set<std::string_view> taken;
  AppendKernelFile("runtime/prelude.clh", specialization, taken, program);
  AppendKernelFile(path, specialization, taken, program);
  return program;
}

}  // namespace caffe
