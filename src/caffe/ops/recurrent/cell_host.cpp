#include <cmath>
#include <span>

#include "caffe/ops/elementwise/optional_operand.hpp"
#include "caffe/ops/recurrent/cell.hpp"

namespace caffe::ops::host {
namespace {

template <typename T>
T Continued(T cont, T value) {
  return cont == 0 ? 0 : cont * value;
}

template <typename T>
T GateSigmoid(T z) {
  return 1 / (1 + std::exp(-z));
}

template <typename T>
struct GateReader {
  GateReader(const GateTerms& z, Index width)
      : input(z.input),
        recurrent(z.recurrent),
        constant(z.constant),
        bias(z.bias),
        cont(z.cont, 1),
        width(width) {}

  T operator()(Index row, Index column) const {
    const Index i = row * width + column;
    return input[i] + Continued(cont[row], recurrent[i]) + constant[i] + bias[column];
  }

  OptionalOperand<T> input, recurrent, constant, bias, cont;
  Index width;
};

template <typename T>
struct StepGradientAccess {
  StepGradientAccess(const StepGradients& gradients, Index width)
      : dh(gradients.dh),
        dh_later(gradients.dh_later),
        cont(gradients.cont, 1),
        dz(gradients.dz.host<T>()),
        drecurrent(gradients.drecurrent.host<T>()),
        width(width) {}

  T Incoming(Index i) const { return dh[i] + dh_later[i]; }
  void Store(Index row, Index column, T value) const {
    dz[row * width + column] = value;
    if (!drecurrent.empty()) drecurrent[row * width + column] = Continued(cont[row], value);
  }

  OptionalOperand<T> dh, dh_later, cont;
  std::span<T> dz, drecurrent;
  Index width;
};

}  // namespace

void TanhCell(const GateTerms& z, const Tensor& h) {
  WithRealType(h.type(), [&]<typename T>(T) {
    const Index hidden = HiddenSize(h);
    const GateReader<T> gate(z, hidden);
    const auto out = h.host<T>();
    for (Index i = 0; i < h.count(); ++i) out[i] = std::tanh(gate(i / hidden, i % hidden));
  });
}

void TanhCellGradient(const Tensor& h, const StepGradients& gradients) {
  WithRealType(h.type(), [&]<typename T>(T) {
    const Index hidden = HiddenSize(h);
    const StepGradientAccess<T> step(gradients, hidden);
    const auto y = h.host<const T>();
    for (Index i = 0; i < h.count(); ++i) {
      step.Store(i / hidden, i % hidden, step.Incoming(i) * (1 - y[i] * y[i]));
    }
  });
}

void LstmCell(const GateTerms& z, const LstmState& state, const Tensor& h) {
  WithRealType(h.type(), [&]<typename T>(T) {
    const Index hidden = HiddenSize(h);
    const GateReader<T> gate(z, 4 * hidden);
    const auto previous_c = state.previous_c.host<const T>();
    const auto all_gates = state.gates.host<T>();
    const auto c = state.c.host<T>();
    const auto out = h.host<T>();
    for (Index at = 0; at < h.count(); ++at) {
      const Index row = at / hidden;
      const Index unit = at % hidden;
      const auto gates = all_gates.subspan(row * 4 * hidden + unit);
      const T i = gates[0] = GateSigmoid(gate(row, unit));
      const T f = gates[hidden] = GateSigmoid(gate(row, hidden + unit));
      const T o = gates[2 * hidden] = GateSigmoid(gate(row, 2 * hidden + unit));
      const T g = gates[3 * hidden] = std::tanh(gate(row, 3 * hidden + unit));
      c[at] = f * Continued(gate.cont[row], previous_c[at]) + i * g;
      out[at] = o * std::tanh(c[at]);
    }
  });
}

void LstmCellGradient(const LstmState& state, const StepGradients& gradients, const Tensor& dc,
                      const Tensor& dprevious_c) {
  WithRealType(state.c.type(), [&]<typename T>(T) {
    const Index hidden = HiddenSize(state.c);
    const StepGradientAccess<T> step(gradients, 4 * hidden);
    const OptionalOperand<T> dc_later(dc);
    const auto previous_c = state.previous_c.host<const T>();
    const auto all_gates = state.gates.host<const T>();
    const auto c = state.c.host<const T>();
    const auto out = dprevious_c.host<T>();
    for (Index at = 0; at < state.c.count(); ++at) {
      const Index row = at / hidden;
      const Index unit = at % hidden;
      const auto gates = all_gates.subspan(row * 4 * hidden + unit);
      const T i = gates[0];
      const T f = gates[hidden];
      const T o = gates[2 * hidden];
      const T g = gates[3 * hidden];
      const T squashed = std::tanh(c[at]);
      const T dcell = dc_later[at] + step.Incoming(at) * o * (1 - squashed * squashed);
      step.Store(row, unit, dcell * g * i * (1 - i));
      step.Store(row, hidden + unit,
                 dcell * Continued(step.cont[row], previous_c[at]) * f * (1 - f));
      step.Store(row, 2 * hidden + unit, step.Incoming(at) * squashed * o * (1 - o));
      step.Store(row, 3 * hidden + unit, dcell * i * (1 - g * g));
      out[at] = Continued(step.cont[row], dcell * f);
    }
  });
}

}  // namespace caffe::ops::host
