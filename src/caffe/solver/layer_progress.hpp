// How far a solver's layers have come in their data and their random numbers.
#pragma once

#include <span>

#include "caffe/net/net_engine.hpp"

namespace caffe {

/// A net is known by its position in `nets`, and a layer by its name.
void SaveLayerProgress(std::span<NetEngine* const> nets, SolverState& state);

/// A layer that has changed since, so that its record no longer fits, starts afresh with a warning.
void RestoreLayerProgress(std::span<NetEngine* const> nets, const SolverState& state);

}  // namespace caffe
