// The `caffe` command: finds the subcommand, and gives help.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>
#include <span>

#include "../run_tool.hpp"
#include "caffe/base/comma_list.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/config.hpp"
#include "caffe/plugin.hpp"
#include "command.hpp"
#include "output_flags.hpp"

DEFINE_string(plugin, "", "A shared library with more layer types. May be repeated.");

namespace caffe::tools {
namespace {

/// gflags keeps only a flag's last value, but shows each to its validator.
std::vector<std::string> plugin_paths;

bool NotePlugins(const char* /*flag*/, const std::string& list) {
  for (const std::string& path : SplitList(list)) plugin_paths.push_back(path);
  return true;
}
DEFINE_validator(plugin, NotePlugins);

const std::vector<Command>& Commands() {
  static const std::vector<Command> kCommands = {
      TrainCommand(),    FinetuneCommand(), TestCommand(),     TimeCommand(),
      PredictCommand(),  SummaryCommand(),  DrawCommand(),     PlotCommand(),
      ImportCommand(),   ExportCommand(),   QuantizeCommand(), TuneCommand(),
      AutotuneCommand(), VerifyCommand(),   ReportCommand(),   DeviceQueryCommand()};
  return kCommands;
}

const Command* FindCommand(std::string_view name) {
  const auto found = std::ranges::find(Commands(), name, &Command::name);
  return found == Commands().end() ? nullptr : &*found;
}

std::string GeneralUsage() {
  std::string text = "usage: caffe COMMAND [FLAGS]\n\n";
  for (const Command& command : Commands()) {
    text += fmt::format("  {:<14}{}\n", command.name, command.summary);
  }
  return text + "\n`caffe COMMAND -help` lists a command's flags.";
}

std::string UsageOf(const Command& command) {
  std::string text =
      fmt::format("usage: caffe {} {}\n\n{}\n", command.name, command.synopsis, command.summary);
  for (const char* name : command.flags) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name);
    text += fmt::format("\n  -{:<15}{}", name, flag.description);
    const std::string& value = flag.default_value;
    const bool is_off = value.empty() || value == "0" || value == "false";
    if (!is_off) text += fmt::format(" Default: {}.", value);
  }
  return text + fmt::format("{}\nexample: {}", command.flags.empty() ? "" : "\n", command.example);
}

std::optional<std::string> RequestedHelp(std::span<char*> words) {
  const bool is_help_command = !words.empty() && words.front() == std::string_view("help");
  if (!is_help_command && !AsksForHelp(words)) return std::nullopt;
  for (const char* word : words) {
    if (const Command* command = FindCommand(word)) return UsageOf(*command);
  }
  return GeneralUsage();
}

void WarnOfIgnoredFlags(const Command& chosen) {
  std::set<std::string_view> known(chosen.flags.begin(), chosen.flags.end());
  for (const Command& other : Commands()) {
    for (const char* flag : other.flags) {
      LOG_IF(WARNING, known.insert(flag).second && IsFlagGiven(flag))
          << "`caffe " << chosen.name << "` does not use -" << flag << ".";
    }
  }
}

void RunCommand(const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("no command was given");
  const Command* const command = FindCommand(arguments[0]);
  if (command == nullptr) {
    std::vector<std::string> names;
    for (const Command& known : Commands()) names.emplace_back(known.name);
    throw UsageError(fmt::format("there is no command \"{}\".{}", arguments[0],
                                 DidYouMean(arguments[0], names)));
  }
  if (arguments.size() > 1 && !command->takes_operands) {
    throw Error(fmt::format("\"{}\" follows no flag. Usage: caffe {} {}", arguments[1],
                            command->name, command->synopsis));
  }
  Operands().assign(arguments.begin() + 1, arguments.end());
  WarnOfIgnoredFlags(*command);
  RequireOutputsSpareArguments(plugin_paths);
  for (const std::string& path : plugin_paths) LoadPlugin(path);
  command->run();
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  namespace tools = caffe::tools;
  if (const auto help = tools::RequestedHelp({argv + 1, argv + argc})) {
    std::cout << *help << '\n';
    return EXIT_SUCCESS;
  }
  gflags::SetVersionString(CAFFE_VERSION_STRING);
  return tools::RunTool(argc, argv, tools::GeneralUsage().c_str(), tools::RunCommand);
}
