#include <array>

#include "caffe/ops/recurrent/cell.hpp"

namespace caffe::ops {
namespace {

/// Five tensors: what GATE_PARAMETERS and STEP_PARAMETERS each stand for.
struct CellTensors {
  explicit CellTensors(const GateTerms& z)
      : tensors{z.input, z.recurrent, z.constant, z.bias, z.cont} {}
  explicit CellTensors(const StepGradients& d)
      : tensors{d.dh, d.dh_later, d.cont, d.dz, d.drecurrent} {}
  void Bind(Arguments& arguments) const {
    for (const In& tensor : tensors) tensor.Bind(arguments);
  }
  std::array<In, 5> tensors;
};

template <typename... Rest>
using CellKernel = Kernel<Index, Divisor, CellTensors, Rest...>;

constexpr std::string_view kCellFile = "ops/recurrent/cell.cl";
constexpr CellKernel<Out> kTanhCell{kCellFile, "tanh_cell"};
constexpr CellKernel<In> kTanhCellGradient{kCellFile, "tanh_cell_gradient"};
constexpr CellKernel<In, Out, Out, Out> kLstmCell{kCellFile, "lstm_cell"};
constexpr CellKernel<In, In, In, In, Out> kLstmCellGradient{kCellFile, "lstm_cell_gradient"};

/// Launches `kernel` with an item for each element of `state`.
template <typename... Rest>
void LaunchCell(const Context& ctx, const CellKernel<Rest...>& kernel, const Tensor& state,
                const auto& operands, const auto&... tensors) {
  ctx.Launch(kernel, Specialization(state.type()), Grid::Items(state.count()), state.count(),
             HiddenSize(state), CellTensors(operands), tensors...);
}

}  // namespace

void TanhCell(Context& ctx, const GateTerms& z, const Tensor& h) {
  if (ctx.on_host()) return host::TanhCell(z, h);
  LaunchCell(ctx, kTanhCell, h, z, h);
}

void TanhCellGradient(Context& ctx, const Tensor& h, const StepGradients& gradients) {
  if (ctx.on_host()) return host::TanhCellGradient(h, gradients);
  LaunchCell(ctx, kTanhCellGradient, h, gradients, h);
}

void LstmCell(Context& ctx, const GateTerms& z, const LstmState& state, const Tensor& h) {
  if (ctx.on_host()) return host::LstmCell(z, state, h);
  LaunchCell(ctx, kLstmCell, h, z, state.previous_c, state.gates, state.c, h);
}

void LstmCellGradient(Context& ctx, const LstmState& state, const StepGradients& gradients,
                      const Tensor& dc, const Tensor& dprevious_c) {
  if (ctx.on_host()) return host::LstmCellGradient(state, gradients, dc, dprevious_c);
  LaunchCell(ctx, kLstmCellGradient, state.c, gradients, state.previous_c, state.gates, state.c, dc,
             dprevious_c);
}

}  // namespace caffe::ops
