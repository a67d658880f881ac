#include "caffe/ops/recurrent/cell.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kCellFile = "ops/recurrent/cell.cl";
constexpr Kernel<Index, Divisor, Real, In, In, In, In, Out, In, Out, Out> kStepCell{kCellFile,
                                                                                    "step_cell"};
constexpr Kernel<Index, Divisor, Real, Real, In, In, In, In, In, In, In, In, In, Out, Out>
    kStepCellGradient{kCellFile, "step_cell_gradient"};
constexpr Kernel<Index, Divisor, In, In, Out> kContinueStates{kCellFile, "continue_states"};

Specialization CellSpecialization(Cell cell, const Tensor& h) {
  return Specialization(h.type()).Define("CELL", static_cast<Index>(cell));
}

}  // namespace

void StepCell(Context& ctx, Cell cell, const GateTerms& z, const CellState& state,
              const Tensor& h) {
  if (ctx.on_host()) return host::StepCell(cell, z, state, h);
  ctx.Launch(kStepCell, CellSpecialization(cell, h), Grid::Items(h.count()), h.count(),
             HiddenSize(h), state.limits.clip, z.input, z.recurrent, z.constant, z.cont,
             state.gates, state.previous_c, state.c, h);
}

void StepCellGradient(Context& ctx, Cell cell, const CellState& state,
                      const StepGradients& gradients) {
  if (ctx.on_host()) return host::StepCellGradient(cell, state, gradients);
  const Tensor& dh = gradients.dh;
  ctx.Launch(kStepCellGradient, CellSpecialization(cell, dh), Grid::Items(dh.count()), dh.count(),
             HiddenSize(dh), state.limits.clip, state.limits.gradient_clip, state.gates,
             state.previous_c, state.c, dh, gradients.dh_later, gradients.cont_later,
             gradients.cont, gradients.dc, gradients.dc_outside, gradients.dz,
             gradients.dprevious_c);
}

void ContinueStates(Context& ctx, const Tensor& cont, const Tensor& h, const Tensor& continued) {
  if (ctx.on_host()) return host::ContinueStates(cont, h, continued);
  const Index width = VectorWidth(HiddenSize(h), {h, continued});
  const Index count = h.count() / width;
  ctx.Launch(kContinueStates, CellSpecialization(Cell::kTanh, h).Define("WIDTH", width),
             Grid::Items(count), count, HiddenSize(h) / width, cont, h, continued);
}

}  // namespace caffe::ops
