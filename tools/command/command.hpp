// What the subcommands of `caffe` have in common.
#pragma once

#include <gflags/gflags.h>

#include <string>
#include <string_view>
#include <vector>

namespace caffe::tools {

struct Command {
  std::string_view name;
  /// One line, for the list of commands.
  std::string_view summary;
  /// What follows the name in the usage line.
  std::string_view synopsis;
  /// The flags that it reads, in the order of its help.
  std::vector<const char*> flags;
  void (*run)();
  /// A whole command line that does the usual thing, for its help.
  std::string_view example;
  /// Whether it takes words that follow no flag, as in `predict IMAGE...`. See Operands.
  bool takes_operands = false;
};

Command TrainCommand();
Command FinetuneCommand();
Command TestCommand();
Command TimeCommand();
Command TuneCommand();
Command AutotuneCommand();
Command VerifyCommand();
Command ReportCommand();
Command PredictCommand();
Command SummaryCommand();
Command DrawCommand();
Command PlotCommand();
Command ImportCommand();
Command ExportCommand();
Command QuantizeCommand();
Command DeviceQueryCommand();

/// The words after the command's name that follow no flag. Empty unless it `takes_operands`.
std::vector<std::string>& Operands();

/// The value of a flag that the command cannot do without. Throws Error if it is empty.
const std::string& RequiredFlag(std::string_view name, const std::string& value);
bool IsFlagGiven(const char* name);

/// What -iterations says. Throws Error if that is less than 1.
int NamedIterations();

}  // namespace caffe::tools
