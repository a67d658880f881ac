// Ranks that an MPI launcher has started. All that touches MPI is in a module of its own,
// libcaffe_mpi.so, so that the library loads where there is none.
#pragma once

#include <memory>

#include "caffe/solver/parallel/communicator.hpp"

namespace caffe {

/// This process's end of its MPI job; null if no launcher started several, or with CAFFE_MPI=0.
/// The first call joins the job and sets `Caffe::solver_rank()`, `solver_count()` and
/// `multiprocess()`. Throws ConfigError if the module is missing or belongs to another MPI, or if
/// Slurm or a launcher has started several processes that MPI does not join.
std::shared_ptr<Communicator> LaunchedRanks();

}  // namespace caffe

/// The module's entry. Starts MPI, and returns a communicator that lasts as long as the process.
extern "C" caffe::Communicator* CaffeJoinMpiJob();
