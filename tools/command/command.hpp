// What the subcommands of `caffe` have in common.
#pragma once

#include <gflags/gflags.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/net.hpp"
#include "caffe/net/unfilled_layers.hpp"

DECLARE_string(gpu);
DECLARE_string(precision);
DECLARE_string(model);
DECLARE_string(weights);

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
/// Whether -weights is given, or -model brings its own.
bool HasWeights();

/// The devices that -gpu names; for "all", the GPUs, or every device if none is a GPU.
std::vector<int> NamedDevices();

/// Makes this thread run nets on `device`, or on the CPU without one, and logs which. Applies
/// -precision, -engine and -threads.
void UseDevice(std::optional<int> device);
/// The same for the device that -gpu names, or else `fallback`. Throws Error if it names several.
void ChooseDevice(std::optional<int> fallback = std::nullopt);

/// Applies -level and -stage.
void SetLevelAndStages(NetState& state);

/// What -iterations says. Throws Error if that is less than 1.
int NamedIterations();

/// The net that -model names, in the state that the flags ask for.
NetParameter ReadModel(Phase phase);
/// What -phase says, if anything.
std::optional<Phase> NamedPhase();
/// ReadModel, or without -model the net that -weights hold. It has Inputs in place of MemoryData
/// layers, and the batch size of -batch.
NetParameter ReadResizedModel(Phase phase);
/// The same in the phase of -phase. By default that is TRAIN if the net has a loss or forces
/// backward, and TEST otherwise.
NetParameter ReadModelInItsPhase();
/// Builds it with the parameters of -weights, keeping only its outputs.
std::unique_ptr<Net<float>> BuildModel(const NetParameter& model,
                                       Unfilled unfilled = Unfilled::kRefuse);
/// The same with random inputs and, without -weights, random values for parameters left at zero.
/// Its HDF5Output layers write nothing.
std::unique_ptr<Net<float>> BuildModelOnRandomValues(const NetParameter& model);

}  // namespace caffe::tools
