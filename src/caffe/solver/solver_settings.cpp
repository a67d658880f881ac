#include "caffe/solver/solver_settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <mutex>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/upgrade.hpp"
#include "caffe/onnx/import.hpp"
#include "caffe/precision.hpp"
#include "caffe/solver/detection_scores.hpp"
#include "caffe/solver/epochs.hpp"
#include "caffe/solver/freezing.hpp"
#include "caffe/solver/schedule.hpp"
#include "caffe/solver/test_monitor.hpp"

namespace caffe {
namespace {

const std::map<std::string, ops::UpdateRule>& RulesBySolverType() {
  using enum ops::UpdateRule;
  static const std::map<std::string, ops::UpdateRule> kRules = {
      {"SGD", kSgd},         {"Nesterov", kNesterov}, {"AdaGrad", kAdaGrad},
      {"RMSProp", kRmsProp}, {"AdaDelta", kAdaDelta}, {"Adam", kAdam},
      {"AdamW", kAdamW},     {"LARS", kLars},         {"LAMB", kLamb}};
  return kRules;
}

struct DeclaredSolverTypes {
  static DeclaredSolverTypes& Instance() {
    static DeclaredSolverTypes instance;
    return instance;
  }

  std::mutex mutex;
  std::set<std::string> names;
};

void RequireSettingAtLeast(std::string_view field, double value, double least) {
  if (!std::isfinite(value) || value < least) {
    throw ConfigError("{} is {:g}, but must be at least {:g}", field, value, least);
  }
}

void RequireDecayFactor(std::string_view field, double value) {
  if (std::isnan(value) || value < 0 || value >= 1) {
    throw ConfigError("{} is {:g}, but must be at least 0 and below 1", field, value);
  }
}

/// Such a setting is most often the sign of a `type` that was forgotten.
void RefuseSettingsOfOtherRules(const SolverParameter& settings) {
  using enum ops::UpdateRule;
  const ops::UpdateRule rule = RuleOfSolverType(settings.type());
  const auto refuse = [&](bool is_idle, std::string_view field, std::string_view readers) {
    if (!is_idle) return;
    throw ConfigError(R"({} has no effect with type "{}". Remove it, or choose {})", field,
                      settings.type(), readers);
  };
  refuse(settings.has_momentum2() && !ops::KeepsAdamMoments(rule), "momentum2", R"(type: "Adam")");
  refuse(settings.has_local_gw_ratio() && rule != kLars, "local_gw_ratio", R"(type: "LARS")");
  refuse(settings.has_rms_decay() && rule != kRmsProp, "rms_decay", R"(type: "RMSProp")");
  refuse(settings.has_delta() && (rule == kSgd || rule == kNesterov || rule == kLars), "delta",
         "one of the adaptive types");
}

void CheckUpdateSettings(const SolverParameter& settings) {
  using enum ops::UpdateRule;
  const ops::UpdateRule rule = RuleOfSolverType(settings.type());
  if ((rule == kAdaGrad || rule == kRmsProp) && settings.momentum() != 0) {
    throw ConfigError("momentum is {:g}, but {} has no momentum. Remove that setting",
                      settings.momentum(), settings.type());
  }
  if (rule == kRmsProp) RequireDecayFactor("rms_decay", settings.rms_decay());
  if (ops::KeepsAdamMoments(rule)) {
    RequireDecayFactor("momentum", settings.momentum());
    RequireDecayFactor("momentum2", settings.momentum2());
  }
  if (rule == kAdaDelta) RequireDecayFactor("momentum", settings.momentum());
  RequireSettingAtLeast("momentum", settings.momentum(), 0);
  RequireSettingAtLeast("delta", settings.delta(), 0);
  RequireSettingAtLeast("weight_decay", settings.weight_decay(), 0);
  if (std::isnan(settings.clip_gradients())) throw ConfigError("clip_gradients is not a number");
  const std::string& regularization = settings.regularization_type();
  if (regularization != "L1" && regularization != "L2") {
    throw ConfigError(R"(regularization_type is "{}", but must be "L1" or "L2")", regularization);
  }
  if (regularization == "L1" && (ops::DecouplesDecay(rule) || ops::UsesTrust(rule))) {
    throw ConfigError(
        R"(regularization_type is "L1", but {} decays by the value. Remove that setting)",
        settings.type());
  }
  RequireSettingAtLeast("local_gw_ratio", settings.local_gw_ratio(),
                        std::numeric_limits<float>::min());
  RequireDecayFactor("ema_decay", settings.ema_decay());
}

void CheckRateLimits(const SolverParameter& settings) {
  RequireSettingAtLeast("warmup_iter", settings.warmup_iter(), 0);
  RequireSettingAtLeast("warmup_start_lr", settings.warmup_start_lr(), 0);
  if (settings.warmup_start_lr() > 0 && !settings.has_warmup_iter()) {
    throw ConfigError("warmup_start_lr has no effect without warmup_iter or warmup_epochs");
  }
  RequireSettingAtLeast("min_lr", settings.min_lr(), 0);
  if (settings.has_min_lr() && settings.min_lr() > settings.base_lr()) {
    throw ConfigError("min_lr is {:g}, but must be at most base_lr", settings.min_lr());
  }
  for (const int window : settings.plateau_winsize())
    RequireSettingAtLeast("plateau_winsize", window, 1);
}

void CheckMonitorSettings(const SolverParameter& settings) {
  RequireSettingAtLeast("plateau_patience", settings.plateau_patience(), 0);
  RequireSettingAtLeast("early_stopping_patience", settings.early_stopping_patience(), 0);
  RequireSettingAtLeast("monitor_min_delta", settings.monitor_min_delta(), 0);
  constexpr std::string_view kReaders =
      "snapshot_best, early_stopping_patience or plateau_patience";
  if (MonitorsTests(settings) && (settings.test_iter().empty() || settings.test_iter(0) == 0)) {
    throw ConfigError("{} needs tests. Set test_iter and test_interval", kReaders);
  }
  if (!MonitorsTests(settings) &&
      (settings.has_monitor() || settings.has_monitor_mode() || settings.has_monitor_min_delta())) {
    throw ConfigError("the monitor settings have no effect without {}", kReaders);
  }
  if (settings.has_snapshot_best_file() && !settings.snapshot_best()) {
    throw ConfigError("snapshot_best_file has no effect without snapshot_best: true");
  }
  const std::string& mode = settings.monitor_mode();
  if (settings.has_monitor_mode() && mode != "min" && mode != "max") {
    throw ConfigError(R"(monitor_mode is "{}", but must be "min" or "max")", mode);
  }
}

int OwnTestNetCount(const SolverParameter& settings) {
  return settings.test_net_param_size() + settings.test_net_size();
}

void CheckNetSources(const SolverParameter& settings) {
  const bool has_general_net = settings.has_net() || settings.has_net_param();
  const auto sources =
      std::ranges::count(std::array{settings.has_net(), settings.has_net_param(),
                                    settings.has_train_net(), settings.has_train_net_param()},
                         true);
  if (sources != 1) {
    throw ConfigError(
        "{} of net, net_param, train_net and train_net_param are set, but a solver needs exactly "
        "one",
        sources);
  }
  const int tests = settings.test_iter_size();
  if (tests < OwnTestNetCount(settings) ||
      (tests > OwnTestNetCount(settings) && !has_general_net)) {
    throw ConfigError("there are {} test nets and {} values of test_iter. Give one for each",
                      OwnTestNetCount(settings), tests);
  }
  if (settings.test_state_size() != 0 && settings.test_state_size() != tests) {
    throw ConfigError("there are {} test nets and {} values of test_state. Give one for each",
                      tests, settings.test_state_size());
  }
  for (const int batches : settings.test_iter()) RequireSettingAtLeast("test_iter", batches, 0);
  RequireSettingAtLeast("test_interval", settings.test_interval(), tests > 0 ? 1 : 0);
  if (tests == 0 && settings.test_interval() > 0) {
    throw ConfigError("test_interval has no effect without a test_iter. Give both, or neither");
  }
}

NetDefinition NetFromFile(const std::string& path) { return {onnx::ReadNetOrModel(path), path}; }

NetDefinition TrainingNetSource(const SolverParameter& settings) {
  if (settings.has_net()) return NetFromFile(settings.net());
  if (settings.has_train_net()) return NetFromFile(settings.train_net());
  if (settings.has_net_param()) return {settings.net_param(), "net_param"};
  return {settings.train_net_param(), "train_net_param"};
}

/// The solver's state overrides the net's own, which overrides `phase`.
void SetSolverNetState(NetParameter& net, Phase phase, const NetState& from_solver) {
  if (!net.state().has_phase()) net.mutable_state()->set_phase(phase);
  net.mutable_state()->MergeFrom(from_solver);
}

}  // namespace

std::vector<std::string> SolverTypes() {
  DeclaredSolverTypes& declared = DeclaredSolverTypes::Instance();
  const std::lock_guard lock(declared.mutex);
  std::set<std::string> types = declared.names;
  for (const auto& [type, rule] : RulesBySolverType()) types.insert(type);
  return {types.begin(), types.end()};
}

void DeclareSolverType(const std::string& type) {
  DeclaredSolverTypes& declared = DeclaredSolverTypes::Instance();
  const std::lock_guard lock(declared.mutex);
  if (!RulesBySolverType().contains(type)) declared.names.insert(type);
}

bool IsDeclaredSolverType(const std::string& type) {
  DeclaredSolverTypes& declared = DeclaredSolverTypes::Instance();
  const std::lock_guard lock(declared.mutex);
  return declared.names.contains(type);
}

ops::UpdateRule RuleOfSolverType(const std::string& type) {
  const auto found = RulesBySolverType().find(type);
  if (found != RulesBySolverType().end()) return found->second;
  if (IsDeclaredSolverType(type)) return ops::UpdateRule::kSgd;
  const std::vector<std::string> known = SolverTypes();
  throw ConfigError("type \"{}\" is none of {}.{}", type, fmt::join(known, ", "),
                    DidYouMean(type, known));
}

SolverParameter CheckedSolverSettings(SolverParameter settings, const std::string& type) {
  io::UpgradeSolver(settings);
  // Before there is a net, any size of an epoch shows what is wrong with the lengths.
  const SolverParameter lengths = WithLengthsInIterations(settings, 1);
  CheckNetSources(lengths);
  // Settings that suit their own type stay valid when a program imposes another.
  if (type.empty() && !IsDeclaredSolverType(settings.type())) RefuseSettingsOfOtherRules(settings);
  if (!type.empty()) settings.set_type(type);
  if (ops::DecouplesDecay(RuleOfSolverType(settings.type())) && !settings.has_momentum()) {
    settings.set_momentum(0.9F);
  }
  CheckUpdateSettings(settings);
  RequireSettingAtLeast("max_iter", settings.max_iter(), 0);
  Schedule::Check(lengths);
  CheckRateLimits(lengths);
  CheckMonitorSettings(settings);
  RequireSettingAtLeast("snapshot_keep", settings.snapshot_keep(), 0);
  RequireSettingAtLeast("iter_size", settings.iter_size(), 1);
  RequireSettingAtLeast("average_loss", settings.average_loss(), 1);
  RequireSettingAtLeast("display", settings.display(), 0);
  RequireSettingAtLeast("snapshot", settings.snapshot(), 0);
  CheckDetectionSettings(settings);
  if (settings.has_precision()) ParsePrecision(settings.precision());
  const std::string exchange(settings.exchange_precision());
  if (!exchange.empty() && exchange != "fp32" && exchange != "bf16" && exchange != "fp16") {
    throw ConfigError(R"(exchange_precision is "{}", but must be fp32, bf16 or fp16)", exchange);
  }
  return settings;
}

SolverParameter ReadSolverSettings(const std::string& path, const std::string& type) {
  SolverParameter settings = io::ReadSolver(path);
  const std::filesystem::path file(path);
  const std::filesystem::path prefix(settings.snapshot_prefix());
  std::error_code ignored;
  if (prefix.empty()) {
    settings.set_snapshot_prefix((file.parent_path() / file.stem()).string());
  } else if (std::filesystem::is_directory(prefix, ignored)) {
    settings.set_snapshot_prefix((prefix / file.stem()).string());
  }
  return WithContext(path, [&] { return CheckedSolverSettings(std::move(settings), type); });
}

std::vector<NetDefinition> ReadSolverNets(const SolverParameter& settings) {
  std::vector<NetDefinition> nets = {TrainingNetSource(settings)};
  for (const NetParameter& net : settings.test_net_param()) nets.push_back({net, "test_net_param"});
  for (const std::string& path : settings.test_net()) nets.push_back(NetFromFile(path));
  nets.resize(1 + settings.test_iter_size(), NetDefinition(nets.front()));

  SetSolverNetState(nets.front().net, TRAIN, settings.train_state());
  for (int test = 0; test < settings.test_iter_size(); ++test) {
    SetSolverNetState(nets[1 + test].net, TEST,
                      settings.test_state().empty() ? NetState() : settings.test_state(test));
  }
  WithContext(nets.front().source, [&] { FreezeLayers(settings, nets.front().net); });
  return nets;
}

}  // namespace caffe
