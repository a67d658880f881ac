#include "caffe/verify/net_run.hpp"

#include "caffe/core/random.hpp"
#include "caffe/settings.hpp"

namespace caffe::verify {
namespace {

class ModeOfContext {
 public:
  explicit ModeOfContext(const Context& ctx) {
    Caffe::set_mode(ctx.on_host() ? Caffe::CPU : Caffe::GPU);
  }
  ModeOfContext(const ModeOfContext&) = delete;
  ModeOfContext& operator=(const ModeOfContext&) = delete;
  ~ModeOfContext() { Caffe::set_mode(before_); }

 private:
  Caffe::Brew before_ = Caffe::mode();
};

}  // namespace

NetRun::NetRun(const NetMaker& make_net, const Context& ctx) : ctx_(ctx) {
  const ModeOfContext mode(ctx_);
  Caffe::set_random_seed(1);
  net_ = make_net(ctx_);
  net_->KeepAll();
}

void NetRun::Forward(LayerSpan span) {
  const ModeOfContext mode(ctx_);
  net_->Forward(ctx_, span);
}

void NetRun::SeedGradients(double loss_scale) const {
  for (const int output : graph().outputs) {
    const RandomKey key = RandomKey::FromBits(output);
    FillOnHost(graph().blob(output).diff(), [&](Index i) { return 2 * key.Uniform(i) - 1; });
  }
  for (const LossTerm& term : graph().loss_terms) {
    FillOnHost(term.values->diff(), [&](Index /*i*/) { return term.weight * loss_scale; });
  }
}

void NetRun::Backward(LayerSpan span) {
  const ModeOfContext mode(ctx_);
  net_->Backward(ctx_, span);
}

void FillOnHost(Array& array, const std::function<double(Index)>& value_at) {
  WithRealType(array.type(), [&]<typename T>(T) {
    Index position = 0;
    const std::span values = array.WriteHost().host<T>();
    for (T& value : values) value = static_cast<T>(value_at(position++));
  });
}

}  // namespace caffe::verify
