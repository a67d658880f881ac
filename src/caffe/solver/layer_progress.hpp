// How far a solver's layers have come in their data and their random numbers.
#pragma once

#include <span>

#include "caffe/net/net_impl.hpp"

namespace caffe {

/// A net is known by its position in `nets`, and a layer by its name.
void SaveLayerProgress(std::span<NetImpl* const> nets, SolverState& state);

/// Takes the records of `rank`. A rank that the snapshot lacks takes another's: data layers are at
/// the same position on all, and a layer mixes its own rank into its random numbers.
/// A layer that has changed since, so that its record no longer fits, starts afresh with a warning.
void RestoreLayerProgress(std::span<NetImpl* const> nets, const SolverState& state, int rank);

}  // namespace caffe
