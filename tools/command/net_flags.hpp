// The flags that name a net and its state, and the net that they lead to.
#pragma once

#include <gflags/gflags.h>

#include <memory>
#include <optional>

#include "caffe/net.hpp"
#include "caffe/net/unfilled_layers.hpp"

DECLARE_string(model);
DECLARE_string(weights);
DECLARE_int32(batch);

namespace caffe::tools {

/// Whether -weights is given, or -model brings its own.
bool HasWeights();

/// Applies -level and -stage.
void SetLevelAndStages(NetState& state);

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

/// With Silence layers in place of HDF5Output, for a run whose results mean nothing.
NetParameter WithoutOutputFiles(NetParameter model);

/// Builds it with the parameters of -weights, keeping only its outputs.
std::unique_ptr<Net<float>> BuildModel(const NetParameter& model,
                                       Unfilled unfilled = Unfilled::kRefuse);
/// The same with random inputs and, without -weights, random values for parameters left at zero.
/// Its HDF5Output layers write nothing.
std::unique_ptr<Net<float>> BuildModelOnRandomValues(const NetParameter& model);

}  // namespace caffe::tools
