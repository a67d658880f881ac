#include "caffe/solver/parallel/rank_group.hpp"

#include <algorithm>
#include <utility>

#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

/// Begins what a rank sends in place of an action if it has failed.
constexpr char kFailureMark = '?';

std::string MessageOf(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  }
}

/// Without the settings in which ranks may differ.
std::string SharedSettingsOf(SolverParameter settings) {
  const google::protobuf::Descriptor& fields = *SolverParameter::descriptor();
  for (const char* name :
       {"net", "net_param", "train_net", "train_net_param", "test_net", "test_net_param",
        "train_state", "weights", "snapshot_prefix", "solver_mode", "device_id", "random_seed"}) {
    SolverParameter::GetReflection()->ClearField(&settings, fields.FindFieldByName(name));
  }
  return settings.SerializeAsString();
}

/// Equal where the same gradients are sure to give the same update.
std::string ArithmeticOf(const Context& ctx) {
  if (ctx.on_host()) return fmt::format("{} threads", Caffe::threads());
  const DeviceInfo& device = ctx.device_info();
  return fmt::format("{}\n{}\n{}", device.name, device.platform, device.driver);
}

DataType ExchangeTypeOf(const SolverParameter& settings, DataType real_type) {
  if (real_type == DataType::kDouble) return real_type;
  if (settings.exchange_precision() == "bf16") return DataType::kBFloat16;
  return settings.exchange_precision() == "fp16" ? DataType::kHalf : real_type;
}

template <typename T>
std::string BytesOfNumbers(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

template <typename T>
std::vector<T> NumbersOfBytes(const std::string& bytes) {
  std::vector<T> numbers(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

/// The position of the first text that is not like rank 0's, or their count.
int FirstDissenter(const std::vector<std::string>& texts) {
  const auto differs = [&](const std::string& text) { return text != texts.front(); };
  return static_cast<int>(std::ranges::find_if(texts, differs) - texts.begin());
}

}  // namespace

RankGroup::RankGroup(const SolverParameter& settings, NetImpl& net, DataType real_type)
    : settings_(settings),
      net_(net),
      real_type_(real_type),
      has_gradient_(ParametersWithGradients(net.graph())),
      aligned_versions_(has_gradient_.size()) {}

void RankGroup::Join(std::shared_ptr<Communicator> ranks) {
  if (!is_alone()) throw ConfigError("this solver already trains together with others");
  ranks_ = std::move(ranks);
  Guard([&] {
    RequireSameModel();
    AlignDataLayers();
    AlignParameters();
  });
}

void RankGroup::RequireSameModel() {
  const ParamTable& params = net_.graph().params;
  std::string description(NameOf(real_type_));
  for (size_t i = 0; i < params.learnable.size(); ++i) {
    description += fmt::format(", {} {:d} {} {}", params.learnable[i]->shape(),
                               bool{has_gradient_[i]}, params.lr_mult[i], params.decay_mult[i]);
  }
  RequireAgreement(SharedSettingsOf(settings_), "the solver's settings");
  RequireAgreement(description, "the shapes or the multipliers of the net's parameters");
}

void RankGroup::RequireAgreement(const std::string& own, std::string_view subject) {
  if (is_alone()) return;
  const int dissenter = FirstDissenter(ranks_->AllGather(own));
  if (dissenter < ranks_->size()) {
    throw ConfigError("rank {} differs from rank 0 in {}", dissenter, subject);
  }
}

void RankGroup::AlignDataLayers() {
  std::vector<PrefetchingLayer*> layers;
  std::string batch_sizes;
  for (const Node& node : net_.graph().nodes) {
    if (auto* const layer = dynamic_cast<PrefetchingLayer*>(node.layer->builtin())) {
      layers.push_back(layer);
      batch_sizes += fmt::format("{} ", layer->batch_size());
    }
  }
  RequireAgreement(batch_sizes, "its data layers' batch sizes");
  for (PrefetchingLayer* layer : layers) {
    const std::string progress = ranks_->FromRoot(BytesOfNumbers(layer->SaveProgress()));
    layer->RestoreProgress(NumbersOfBytes<std::uint64_t>(progress));
  }
}

void RankGroup::Guard(const std::function<void()>& work) {
  if (is_alone()) return work();
  try {
    work();
  } catch (...) {
    has_failed_in_step_ = false;
    ranks_->Abandon();
    exchange_.reset();
    throw;
  }
}

void RankGroup::Attempt(const std::function<void()>& work) {
  if (is_alone()) return work();
  if (failure_) return;
  try {
    work();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

void RankGroup::Prepare(const Context& ctx, int first, int count) {
  if (is_alone()) return;
  RequireAgreement(fmt::format("{} {}", first, count), "which iterations it is to run");
  RequireAgreement(ctx.precision() == Precision::kFp16 ? "fp16" : "", "whether it runs in fp16");
  updates_are_identical_ = FirstDissenter(ranks_->AllGather(ArithmeticOf(ctx))) == ranks_->size();
  AlignParameters();
}

void RankGroup::AverageGradients(const Context& ctx, const std::function<void()>& backward) {
  if (is_alone()) return backward();
  if (!exchange_ || exchange_->device() != ctx.device()) {
    exchange_.emplace(net_, *ranks_, ctx.device(), ExchangeTypeOf(settings_, real_type_));
  }
  if (!settings_.layer_wise_reduce()) backward();
  exchange_->Run(ctx, settings_.layer_wise_reduce() ? backward : nullptr);
  // A layer may write a gradient that nobody asked for, which would count in this rank's norm only.
  for (size_t i = 0; i < has_gradient_.size(); ++i) {
    if (!has_gradient_[i]) net_.graph().params.learnable[i]->diff().SetZero();
  }
}

void RankGroup::AfterUpdate() {
  if (is_alone()) return;
  if (!updates_are_identical_) return AlignParameters();
  for (size_t i = 0; i < has_gradient_.size(); ++i) {
    if (has_gradient_[i]) aligned_versions_[i] = net_.graph().params.learnable[i]->data().version();
  }
}

void RankGroup::AlignParameters() {
  if (is_alone()) return;
  const std::vector<Variable*>& parameters = net_.graph().params.learnable;
  std::string own_changes;
  for (size_t i = 0; i < parameters.size(); ++i) {
    own_changes += parameters[i]->data().version() == aligned_versions_[i] ? '0' : '1';
  }
  const std::vector<std::string> changes = ranks_->AllGather(own_changes);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (std::ranges::none_of(changes, [&](const std::string& of) { return of.at(i) == '1'; })) {
      continue;
    }
    Array& values = parameters[i]->data();
    const Tensor host = ranks_->rank() == 0 ? values.ReadHost() : values.WriteHost();
    WithRealType(real_type_,
                 [&]<typename T>(T) { ranks_->Broadcast(std::as_writable_bytes(host.host<T>())); });
    aligned_versions_[i] = values.version();
  }
}

SolverAction::Enum RankGroup::Agree(SolverAction::Enum own) {
  if (is_alone()) return own;
  // An action is told by the length of a word. NONE, the usual one, then costs one round of
  // messages and not two.
  const auto word = [](SolverAction::Enum action) { return std::string(action, '!'); };
  const std::vector<std::string> words =
      ranks_->AllGather(failure_ ? kFailureMark + MessageOf(failure_) : word(own));
  for (int rank = 0; rank < ranks_->size(); ++rank) {
    if (!words[rank].starts_with(kFailureMark)) continue;
    has_failed_in_step_ = true;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    throw PeerError("rank {} has failed: {}", rank, words[rank].substr(1));
  }
  for (const SolverAction::Enum action : {SolverAction::STOP, SolverAction::SNAPSHOT}) {
    if (std::ranges::count(words, word(action)) > 0) return action;
  }
  return SolverAction::NONE;
}

double RankGroup::MeanOf(double own) {
  if (!is_alone()) ranks_->Average(std::as_writable_bytes(std::span(&own, 1)), DataType::kDouble);
  return own;
}

std::vector<Score> RankGroup::MeanOf(std::vector<Score> own) {
  if (is_alone()) return own;
  if (FirstDissenter(ranks_->AllGather(std::to_string(own.size()))) < ranks_->size()) return own;
  std::vector<double> values;
  values.reserve(own.size());
  for (const Score& score : own) values.push_back(score.value);
  ranks_->Average(std::as_writable_bytes(std::span(values)), DataType::kDouble);
  for (size_t i = 0; i < own.size(); ++i) own[i].value = values[i];
  return own;
}

SolverState RankGroup::FromRoot(SolverState own) {
  if (!is_alone() && !own.ParseFromString(ranks_->FromRoot(own.SerializeAsString()))) {
    throw ConfigError("the solver's state is too large to send to the other ranks");
  }
  return own;
}

void RankGroup::Pool(const std::function<SolverState()>& own) {
  if (is_alone()) return;
  const std::vector<std::string> states = ranks_->AllGather(own().SerializeAsString());
  pooled_.resize(states.size() - 1);
  for (size_t rank = 1; rank < states.size(); ++rank) {
    if (!pooled_[rank - 1].ParseFromString(states[rank])) {
      throw PeerError("rank {} sent no solver state", rank);
    }
  }
}

void RankGroup::AddPooled(SolverState& state) const {
  const int count = static_cast<int>(pooled_.size()) + 1;
  state.set_solver_count(count);
  google::protobuf::RepeatedField<double>& losses = *state.mutable_recent_losses();
  for (int rank = 1; rank < count; ++rank) {
    const SolverState& other = pooled_[rank - 1];
    for (const LayerProgress& record : other.progress()) {
      *state.add_progress() = record;
      state.mutable_progress()->rbegin()->set_rank(rank);
    }
    for (int i = 0; i < std::min(losses.size(), other.recent_losses_size()); ++i) {
      losses[i] += other.recent_losses(i);
    }
  }
  for (double& loss : losses) loss /= count;
}

}  // namespace caffe
