#include <algorithm>
#include <array>
#include <cstdint>

#include "caffe/ops/attention/attention.hpp"

namespace caffe::ops {
namespace {

constexpr Index kAttentionTile = 32;
constexpr Index kAttentionItems = 64;

/// The kernels' ATTENTION_PARAMETERS, for groups that share out `length` positions.
class AttentionLaunch {
 public:
  AttentionLaunch(const AttentionCall& call, Index length, Index result_width)
      : call_(call),
        tiles_(CeilDiv(length, kAttentionTile)),
        strip_(std::max(call.width(), call.value_width()) > 32 ? 64 : 32),
        strips_(CeilDiv(result_width, strip_)) {}

  Specialization specialization() const {
    return Specialization(call_.q.type()).Define("STRIP", strip_);
  }
  Grid grid() const {
    return Grid::Groups(call_.batch() * call_.heads() * tiles_ * strips_, kAttentionItems);
  }

  void Bind(Arguments& arguments) const {
    const std::array<Index, 12> sizes = {call_.heads(),
                                         call_.queries(),
                                         call_.keys(),
                                         call_.width(),
                                         call_.value_width(),
                                         call_.is_causal ? 1 : 0,
                                         tiles_,
                                         strips_,
                                         call_.mask_step(0),
                                         call_.mask_step(1),
                                         call_.mask_step(2),
                                         call_.mask_step(3)};
    std::array<std::int32_t, sizes.size()> packed{};
    std::ranges::copy(sizes, packed.begin());
    arguments.AddPlain(packed);
    arguments.AddReal(call_.scale);
    for (const In operand : {In(call_.q), In(call_.k), In(call_.v), In(call_.mask)}) {
      operand.Bind(arguments);
    }
  }

 private:
  const AttentionCall& call_;
  Index tiles_;
  Index strip_;
  Index strips_;
};

constexpr std::string_view kAttentionFile = "ops/attention/attention.cl";
constexpr Kernel<AttentionLaunch, Out, Out> kAttend{kAttentionFile, "attend"};
constexpr Kernel<AttentionLaunch, In, In, In, Out, Out> kQueryGradient{kAttentionFile,
                                                                       "query_gradient"};
constexpr Kernel<AttentionLaunch, In, In, In, Out, Out> kKeyValueGradient{kAttentionFile,
                                                                          "key_value_gradient"};

void NoteAttention(const Context& ctx, const AttentionCall& call, double products) {
  const auto scores =
      static_cast<double>(call.batch() * call.heads() * call.queries() * call.keys());
  ctx.Note("tiled_attention",
           products * scores * static_cast<double>(call.width() + call.value_width()));
}

}  // namespace

void Attend(Context& ctx, const AttentionCall& call, const Tensor& y) {
  NoteAttention(ctx, call, 2);
  if (ctx.on_host()) return host::Attend(ctx, call, y);
  const AttentionLaunch launch(call, call.queries(), call.value_width());
  ctx.Launch(kAttend, launch.specialization(), launch.grid(), launch, call.normalizers, y);
}

void AttendGradient(Context& ctx, const AttentionCall& call, const AttentionGradients& gradients) {
  NoteAttention(ctx, call, 4);
  if (ctx.on_host()) return host::AttendGradient(ctx, call, gradients);
  const AttentionLaunch by_query(call, call.queries(), call.width());
  ctx.Launch(kQueryGradient, by_query.specialization(), by_query.grid(), by_query, call.normalizers,
             gradients.dy, gradients.deltas, gradients.dq, gradients.dscores);
  const AttentionLaunch by_key(call, call.keys(), std::max(call.width(), call.value_width()));
  ctx.Launch(kKeyValueGradient, by_key.specialization(), by_key.grid(), by_key, call.normalizers,
             gradients.dy, gradients.deltas, gradients.dk, gradients.dv);
}

}  // namespace caffe::ops
