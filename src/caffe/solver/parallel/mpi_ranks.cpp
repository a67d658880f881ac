#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "caffe/base/library_folder.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>

#include "caffe/plugin.hpp"
#include "caffe/settings.hpp"

namespace caffe {
namespace {

std::string_view LauncherVariable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// What the launcher has told this process. Starting MPI may rewrite those variables.
struct JobLaunch {
  /// As Open MPI's launcher, or MPICH's or Slurm's, states it. Empty if none does.
  std::string size{LauncherVariable("OMPI_COMM_WORLD_SIZE").empty()
                       ? LauncherVariable("PMI_SIZE")
                       : LauncherVariable("OMPI_COMM_WORLD_SIZE")};
  /// PMIx tells a process only its rank.
  std::string pmix_rank{LauncherVariable("PMIX_RANK")};
  std::string slurm_tasks{LauncherVariable("SLURM_STEP_NUM_TASKS")};

  bool is_by_mpi() const { return size.empty() ? !pmix_rank.empty() : size != "1"; }
};

/// For a process that MPI joins to no others. A stated size is that of the innermost launcher.
void RequireNoOtherRanks(const JobLaunch& launch) {
  if (!launch.size.empty()) return;
  if (!launch.slurm_tasks.empty() && launch.slurm_tasks != "1") {
    throw ConfigError(
        "srun started {} tasks, but MPI does not join them, so each would train by itself. Use "
        "`srun --mpi=pmix` or mpirun, or set CAFFE_MPI=0 if they are meant to be separate runs",
        launch.slurm_tasks);
  }
  if (!launch.pmix_rank.empty() && launch.pmix_rank != "0") {
    throw ConfigError(
        "the launcher started this process as rank {}, but MPI sees no others, so each would train "
        "by itself. Use the launcher of the MPI that Doppio was built with, or set CAFFE_MPI=0 if "
        "they are meant to be separate runs",
        launch.pmix_rank);
  }
}

Communicator* JoinThroughMpiModule() {
  const auto module = LibraryFolder() / "libcaffe_mpi.so";
  if (!std::filesystem::exists(module)) {
    throw ConfigError(
        "an MPI launcher started this process, but {} is missing. Install MPI and build with "
        "USE_MPI, or set CAFFE_MPI=0 if the processes are meant to be separate runs",
        module.string());
  }
  LoadPlugin(module);
  return reinterpret_cast<decltype(&CaffeJoinMpiJob)>(dlsym(RTLD_DEFAULT, "CaffeJoinMpiJob"))();
}

std::shared_ptr<Communicator> JoinLaunchedRanks() {
  if (LauncherVariable("CAFFE_MPI") == "0") return nullptr;
  // A call that throws is repeated by the next solver, and must find what the first did.
  static const JobLaunch launch;
  if (!launch.is_by_mpi()) {
    // A program that has set the count joins its ranks by itself.
    if (Caffe::solver_count() == 1) RequireNoOtherRanks(launch);
    return nullptr;
  }
  static Communicator* const ranks = JoinThroughMpiModule();
  if (ranks->size() == 1) RequireNoOtherRanks(launch);
  if (!launch.size.empty() && launch.size != std::to_string(ranks->size())) {
    throw ConfigError(
        "the launcher started {} processes, but MPI sees {}. Use the launcher of the MPI that "
        "Doppio was built with",
        launch.size, ranks->size());
  }
  Caffe::set_solver_count(ranks->size());
  Caffe::set_solver_rank(ranks->rank());
  Caffe::set_multiprocess(true);
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  if (LauncherVariable("OMP_NUM_THREADS").empty()) {
    Caffe::set_threads(std::clamp(cores / ranks->local_size(), 1, Caffe::threads()));
  }
  return {ranks, [](Communicator* /*lasting*/) {}};
}

}  // namespace

std::shared_ptr<Communicator> LaunchedRanks() {
  static const std::shared_ptr<Communicator> ranks = JoinLaunchedRanks();
  return ranks;
}

}  // namespace caffe
