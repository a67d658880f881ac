#include "caffe/ops/recurrent/reset_first.hpp"

#include "caffe/core/transfer.hpp"
#include "caffe/ops/elementwise/optional_operand.hpp"
#include "caffe/ops/gemm/gemm.hpp"
#include "caffe/ops/recurrent/gate_functions.hpp"

namespace caffe::ops {
namespace {

/// The rows of one step, or of several. Kernels receive STEP_PARAMETERS.
struct ResetFirstStep {
  Index count() const { return previous_c.count(); }
  Index hidden() const { return HiddenSize(previous_c); }

  void Bind(Arguments& arguments) const {
    arguments.AddIndex(count());
    Divisor(hidden()).Bind(arguments);
    arguments.AddReal(clip);
    In(cont).Bind(arguments);
    In(previous_c).Bind(arguments);
    Out(gates).Bind(arguments);
  }

  double clip;
  Tensor cont;
  Tensor previous_c;
  Tensor gates;
};

constexpr std::string_view kResetFirstFile = "ops/recurrent/reset_first.cl";
constexpr Kernel<ResetFirstStep, In, Out> kResetStates{kResetFirstFile, "reset_states"};
constexpr Kernel<ResetFirstStep, In, Out, Out> kBlendStates{kResetFirstFile, "blend_states"};
constexpr Kernel<ResetFirstStep, In, In, Out, Out, Out> kBlendStatesGradient{
    kResetFirstFile, "blend_states_gradient"};
constexpr Kernel<ResetFirstStep, In, Out, Out, Out> kResetStatesGradient{kResetFirstFile,
                                                                         "reset_states_gradient"};

template <typename... Parameters, typename... Tensors>
void LaunchForUnits(const Context& ctx, const Kernel<ResetFirstStep, Parameters...>& kernel,
                    const ResetFirstStep& step, const Tensors&... tensors) {
  ctx.Launch(kernel, Specialization(step.gates.type()), Grid::Items(step.count()), step,
             tensors...);
}

/// One unit of a step on the host.
template <typename T>
struct ResetFirstUnit {
  /// Where its gate k lies, in rows of `width` gates.
  Index GateAt(Index width, Index k) const { return at + ((width - 1) * row + k) * hidden; }
  T& z(Index k) const { return gates[GateAt(3, k)]; }
  T Sigmoid(Index k) const { return host::GateSigmoid(host::Limited(z(k), clip)); }
  T Candidate() const { return std::tanh(host::Limited(z(2), clip)); }
  T UnlessClipped(Index k, T gradient) const { return host::Exceeds(z(k), clip) ? 0 : gradient; }

  std::span<T> gates;
  Index at, row, hidden;
  T clip, cont, last_state;
};

template <typename T, typename Body>
void ForEachResetFirstUnit(const ResetFirstStep& step, const Body& body) {
  const auto cont = step.cont.host<const T>();
  const auto previous_c = step.previous_c.host<const T>();
  const auto gates = step.gates.host<T>();
  const Index hidden = step.hidden();
  for (Index at = 0; at < step.count(); ++at) {
    const Index row = at / hidden;
    body(ResetFirstUnit<T>{gates, at, row, hidden, static_cast<T>(step.clip), cont[row],
                           host::Continued(cont[row], previous_c[at])});
  }
}

/// Adds `product`, which is optional, to the first two gates, and writes r s.
void ResetStepStates(const Context& ctx, const ResetFirstStep& step, const Tensor& product,
                     const Tensor& reset) {
  if (!ctx.on_host()) return LaunchForUnits(ctx, kResetStates, step, product, reset);
  WithRealType(reset.type(), [&]<typename T>(T) {
    const OptionalOperand<T> terms(product);
    const auto out = reset.host<T>();
    ForEachResetFirstUnit<T>(step, [&](const ResetFirstUnit<T>& unit) {
      for (const Index k : {0, 1})
        unit.z(k) += host::Continued(unit.cont, terms[unit.GateAt(2, k)]);
      out[unit.at] = unit.Sigmoid(1) * unit.last_state;
    });
  });
}

/// Adds `product` to the last gate, and writes the new state.
void BlendStates(const Context& ctx, const ResetFirstStep& step, const Tensor& product,
                 const Tensor& c, const Tensor& h) {
  if (!ctx.on_host()) return LaunchForUnits(ctx, kBlendStates, step, product, c, h);
  WithRealType(h.type(), [&]<typename T>(T) {
    const auto terms = product.host<const T>();
    const auto cells = c.host<T>();
    const auto out = h.host<T>();
    ForEachResetFirstUnit<T>(step, [&](const ResetFirstUnit<T>& unit) {
      unit.z(2) += terms[unit.at];
      const T u = unit.Sigmoid(0);
      out[unit.at] = cells[unit.at] = u * unit.last_state + (1 - u) * unit.Candidate();
    });
  });
}

/// Writes the gradients of the first and the last gate, the latter to `dn` as well.
void BlendStatesGradient(const Context& ctx, const ResetFirstStep& step, const Tensor& dh,
                         const Tensor& dh_later, const Tensor& dc, const Tensor& dz,
                         const Tensor& dn) {
  if (!ctx.on_host())
    return LaunchForUnits(ctx, kBlendStatesGradient, step, dh, dh_later, dc, dz, dn);
  WithRealType(dh.type(), [&]<typename T>(T) {
    const auto outside = dh.host<const T>();
    const OptionalOperand<T> later(dh_later);
    const auto dcells = dc.host<T>();
    const auto dgates = dz.host<T>();
    const auto dcandidates = dn.host<T>();
    ForEachResetFirstUnit<T>(step, [&](const ResetFirstUnit<T>& unit) {
      const T dstate = outside[unit.at] + later[unit.at] + dcells[unit.at];
      const T u = unit.Sigmoid(0);
      const T n = unit.Candidate();
      dgates[unit.GateAt(3, 0)] =
          unit.UnlessClipped(0, dstate * (unit.last_state - n) * u * (1 - u));
      dgates[unit.GateAt(3, 2)] = dcandidates[unit.at] =
          unit.UnlessClipped(2, dstate * (1 - u) * (1 - n * n));
      dcells[unit.at] = dstate * u;
    });
  });
}

/// Writes the gradient of the reset gate, and that of the first product.
void ResetStatesGradient(const Context& ctx, const ResetFirstStep& step, const Tensor& dreset,
                         const Tensor& dc, const Tensor& dz, const Tensor& dproduct) {
  if (!ctx.on_host())
    return LaunchForUnits(ctx, kResetStatesGradient, step, dreset, dc, dz, dproduct);
  WithRealType(dz.type(), [&]<typename T>(T) {
    const auto slopes = dreset.host<const T>();
    const auto dcells = dc.host<T>();
    const auto dgates = dz.host<T>();
    const auto dterms = dproduct.host<T>();
    ForEachResetFirstUnit<T>(step, [&](const ResetFirstUnit<T>& unit) {
      const T r = unit.Sigmoid(1);
      dgates[unit.GateAt(3, 1)] =
          unit.UnlessClipped(1, slopes[unit.at] * unit.last_state * r * (1 - r));
      for (const Index k : {0, 1}) {
        dterms[unit.GateAt(2, k)] = host::Continued(unit.cont, dgates[unit.GateAt(3, k)]);
      }
      dcells[unit.at] = host::Continued(unit.cont, dcells[unit.at] + slopes[unit.at] * r);
    });
  });
}

ResetFirstStep ResetFirstStepAt(const Recurrence& recurrence, const Trajectory& trajectory,
                                Index t) {
  return {recurrence.limits.clip, recurrence.cont.Slice(t, 1), trajectory.CBefore(t),
          trajectory.gates.Slice(t, 1)};
}

}  // namespace

void RecurResettingFirst(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory) {
  const Index streams = recurrence.streams();
  const Index hidden = recurrence.hidden();
  const Tensor for_gates = ctx.Allocate({streams, 2 * hidden}, trajectory.h.type());
  const Tensor reset = ctx.AllocateLike(trajectory.initial_h);
  const Tensor for_candidate = ctx.AllocateLike(reset);
  for (Index t = 0; t < recurrence.steps(); ++t) {
    const ResetFirstStep step = ResetFirstStepAt(recurrence, trajectory, t);
    Gemm(ctx, {.m = streams, .n = 2 * hidden, .k = hidden, .transpose_b = true},
         trajectory.HBefore(t), recurrence.weights.Slice(0, 2 * hidden), {for_gates});
    ResetStepStates(ctx, step, for_gates, reset);
    Gemm(ctx, {.m = streams, .n = hidden, .k = hidden, .transpose_b = true}, reset,
         recurrence.weights.Slice(2 * hidden, hidden), {for_candidate});
    BlendStates(ctx, step, for_candidate, trajectory.CBefore(t + 1), trajectory.h.Slice(t, 1));
  }
}

void RecurGradientResettingFirst(Context& ctx, const Recurrence& recurrence,
                                 const Trajectory& trajectory, const Tensor& dh, const Tensor& dz,
                                 const Tensor& dc) {
  const Index streams = recurrence.streams();
  const Index hidden = recurrence.hidden();
  const Tensor dn = ctx.AllocateLike(trajectory.initial_h);
  const Tensor dreset = ctx.AllocateLike(dn);
  const Tensor dproduct = ctx.Allocate({streams, 2 * hidden}, dn.type());
  const Tensor dh_later = ctx.AllocateLike(dn);
  Fill(ctx, dc, 0);
  for (Index t = recurrence.steps() - 1; t >= 0; --t) {
    const ResetFirstStep step = ResetFirstStepAt(recurrence, trajectory, t);
    const bool is_last = t + 1 == recurrence.steps();
    if (!is_last) {
      Gemm(ctx, {.m = streams, .n = hidden, .k = 2 * hidden}, dproduct,
           recurrence.weights.Slice(0, 2 * hidden), {dh_later});
    }
    BlendStatesGradient(ctx, step, dh.Slice(t, 1), is_last ? Tensor() : dh_later, dc,
                        dz.Slice(t, 1), dn);
    Gemm(ctx, {.m = streams, .n = hidden, .k = hidden}, dn,
         recurrence.weights.Slice(2 * hidden, hidden), {dreset});
    ResetStatesGradient(ctx, step, dreset, dc, dz.Slice(t, 1), dproduct);
  }
}

Tensor ResetStates(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory) {
  Tensor reset = ctx.AllocateLike(trajectory.h);
  const ResetFirstStep all{recurrence.limits.clip, recurrence.cont,
                           trajectory.c.Slice(0, recurrence.steps()), trajectory.gates};
  ResetStepStates(ctx, all, {}, reset);
  return reset;
}

}  // namespace caffe::ops
