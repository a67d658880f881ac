// caffe train
#include <atomic>
#include <csignal>
#include <mutex>

#include "../signals.hpp"
#include "caffe/base/error.hpp"
#include "caffe/solver/latest_snapshot.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "caffe/solver/parallel/thread_ranks.hpp"
#include "caffe/solver/solver_impl.hpp"
#include "caffe/solver/solver_settings.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "event_file.hpp"
#include "metrics_file.hpp"
#include "net_flags.hpp"
#include "training_bar.hpp"

DEFINE_string(solver, "", "The solver's prototxt file.");
DEFINE_string(snapshot, "",
              "A solver state to resume from, or `latest` for the last run's, if any.");
DEFINE_string(metrics, "", "Writes each display and each test to this file, as a line of JSON.");
DEFINE_string(tensorboard, "", "Writes the same to this folder, for TensorBoard.");
DEFINE_string(sigint_effect, "stop",
              "What Ctrl-C does: stop (after a snapshot), snapshot or none.");
DEFINE_string(sighup_effect, "snapshot", "What SIGHUP does: stop, snapshot or none.");

namespace caffe::tools {
namespace {

/// The signal that has asked for a stop, or 0.
std::atomic<int> stopping_signal = 0;
std::atomic<bool> has_stopped_early = false;
std::atomic<bool> snapshot_is_requested = false;

void RequestStop(int signal) { stopping_signal = signal; }
void RequestSnapshot(int /*signal*/) { snapshot_is_requested = true; }

SolverAction::Enum TakeRequest() {
  if (stopping_signal != 0) return SolverAction::STOP;
  return snapshot_is_requested.exchange(false) ? SolverAction::SNAPSHOT : SolverAction::NONE;
}

SignalHandler HandlerFor(std::string_view flag, const std::string& effect) {
  if (effect == "stop") return RequestStop;
  if (effect == "snapshot") return RequestSnapshot;
  if (effect == "none") return SIG_IGN;
  throw ConfigError("-{} is \"{}\", but must be stop, snapshot or none", flag, effect);
}

/// The solver state to resume from; empty if there is none.
std::string StateToResume(const SolverParameter& settings) {
  if (FLAGS_snapshot != "latest") {
    if (!FLAGS_snapshot.empty() && !FLAGS_weights.empty()) {
      throw ConfigError("give -snapshot to resume a run or -weights to start one, but not both");
    }
    return FLAGS_snapshot;
  }
  const std::optional<std::string> latest = FindLatestSolverState(settings);
  LOG_IF(WARNING, !latest) << "There is no " << settings.snapshot_prefix()
                           << "_iter_N.solverstate yet, so training starts from the beginning.";
  return latest.value_or("");
}

/// What the flags and the solver's file ask of every rank.
struct TrainingJob {
  SolverParameter settings;
  /// On a resume, the solver file's `weights`, for the layers that only test nets have.
  WeightsLists reserve;
  std::string state;
  /// Empty for the CPU.
  std::vector<int> devices;
  SignalHandler on_interrupt;
  SignalHandler on_hangup;
};

/// `launched` is null unless MPI started this process.
TrainingJob ReadJob(Communicator* launched) {
  TrainingJob job{.on_interrupt = HandlerFor("sigint_effect", FLAGS_sigint_effect),
                  .on_hangup = HandlerFor("sighup_effect", FLAGS_sighup_effect)};
  SolverParameter& settings = job.settings;
  settings = ReadSolverSettings(RequiredFlag("solver", FLAGS_solver));
  SetLevelAndStages(*settings.mutable_train_state());
  // Only rank 0's machine need have the snapshots.
  if (Caffe::root_solver()) job.state = StateToResume(settings);
  if (launched != nullptr) job.state = launched->FromRoot(job.state);
  if (!job.state.empty()) job.reserve = settings.weights();
  if (!job.state.empty() || !FLAGS_weights.empty()) settings.clear_weights();
  if (job.state.empty() && !FLAGS_weights.empty()) settings.add_weights(FLAGS_weights);

  // The file's precision becomes the run's, which the flag then overrides.
  if (settings.has_precision()) Caffe::set_precision(ParsePrecision(settings.precision()));
  settings.clear_precision();
  job.devices = NamedDevices();
  const bool file_names_device =
      settings.has_solver_mode() && settings.solver_mode() == SolverParameter::GPU;
  if (job.devices.empty() && file_names_device) job.devices = {settings.device_id()};
  return job;
}

/// On the device that falls to this rank among those of its machine.
std::unique_ptr<Solver<float>> MakeRankSolver(const TrainingJob& job, int local_rank) {
  // Making a net may load a plug-in, which changes the registry of layers.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  UseDevice(job.devices.empty() ? std::nullopt
                                : std::optional(job.devices[local_rank % job.devices.size()]));
  return std::unique_ptr<Solver<float>>(SolverRegistry<float>::CreateSolver(job.settings));
}

std::vector<std::unique_ptr<TrainingListener>> ListenersOf(const SolverImpl& solver) {
  std::vector<std::unique_ptr<TrainingListener>> listeners;
  if (!FLAGS_metrics.empty()) {
    listeners.push_back(std::make_unique<MetricsFile>(FLAGS_metrics, solver.iteration()));
  }
  if (!FLAGS_tensorboard.empty()) {
    listeners.push_back(std::make_unique<EventFile>(FLAGS_tensorboard, solver.iteration()));
  }
  listeners.push_back(std::make_unique<TrainingBar>(solver));
  return listeners;
}

void RunJob(const TrainingJob& job, SolverImpl& solver) {
  solver.RefuseUnfilledLayers(job.reserve);
  solver.RunUnobserved();
  solver.SnapshotWhenInterrupted();
  if (!job.state.empty()) solver.Restore(job.state);
  std::vector<std::unique_ptr<TrainingListener>> listeners;
  if (Caffe::root_solver()) {
    LOG_IF(INFO, Caffe::solver_count() > 1)
        << fmt::format("Training on {} ranks, which take {} samples in an iteration",
                       Caffe::solver_count(), solver.samples_per_iteration());
    listeners = ListenersOf(solver);
  }
  for (const auto& listener : listeners) solver.AddListener(listener.get());

  solver.set_action_function(TakeRequest);
  std::signal(SIGINT, job.on_interrupt);
  std::signal(SIGHUP, job.on_hangup);
  std::signal(SIGTERM, RequestStop);
  // What a limit on processor time sends, and schedulers before they end a job.
  for (const int signal : {SIGXCPU, SIGUSR1, SIGUSR2}) HandleIfFatal(signal, RequestStop);
  // Ctrl-C also ends a `tee` that reads the log, which must not cost the snapshot.
  std::signal(SIGPIPE, SIG_IGN);
  solver.Solve();
  if (solver.was_stopped()) has_stopped_early = true;
}

void TrainOnAllRanks() {
  if (const std::shared_ptr<Communicator> launched = LaunchedRanks()) {
    if (launched->rank() != 0) FLAGS_minloglevel = google::GLOG_ERROR;
    return WithContext(fmt::format("rank {}", launched->rank()), [&] {
      const TrainingJob job = ReadJob(launched.get());
      RunJob(job, MakeRankSolver(job, launched->local_rank())->impl());
    });
  }
  const TrainingJob job = ReadJob(nullptr);
  if (job.devices.size() <= 1) return RunJob(job, MakeRankSolver(job, 0)->impl());
  RunThreadRanks(static_cast<int>(job.devices.size()), [&](std::shared_ptr<Communicator> ranks) {
    const std::unique_ptr<Solver<float>> solver = MakeRankSolver(job, ranks->rank());
    solver->impl().Join(std::move(ranks));
    RunJob(job, solver->impl());
  });
}

void Train() {
  TrainOnAllRanks();
  if (has_stopped_early && stopping_signal != 0) throw StoppedBySignal(stopping_signal);
}

}  // namespace

Command TrainCommand() {
  return {"train",
          "Trains a net, from the start, from given weights or from a snapshot.",
          "-solver FILE [-gpu N[,N...]] [-weights FILE | -snapshot FILE]",
          {"solver", "gpu", "precision", "engine", "threads", "weights", "snapshot", "metrics",
           "tensorboard", "level", "stage", "sigint_effect", "sighup_effect", "plugin"},
          Train,
          "caffe train -solver solver.prototxt -gpu 0 -snapshot latest"};
}

}  // namespace caffe::tools
