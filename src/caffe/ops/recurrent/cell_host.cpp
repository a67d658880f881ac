#include <array>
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
  explicit GateReader(const GateTerms& z)
      : input(z.input), recurrent(z.recurrent), constant(z.constant), cont(z.cont, 1) {}

  T operator()(Index row, Index i) const {
    return input[i] + Continued(cont[row], recurrent[i]) + constant[i];
  }

  OptionalOperand<T> input, recurrent, constant, cont;
};

template <typename T>
struct IncomingGradient {
  explicit IncomingGradient(const StepGradients& gradients)
      : dh(gradients.dh), dh_later(gradients.dh_later), cont_later(gradients.cont_later, 1) {}

  T operator()(Index row, Index i) const { return dh[i] + Continued(cont_later[row], dh_later[i]); }

  OptionalOperand<T> dh, dh_later, cont_later;
};

template <typename T>
void StepTanhCell(const GateTerms& z, const CellState& state, const Tensor& h) {
  const Index hidden = HiddenSize(h);
  const GateReader<T> gate(z);
  const auto gates = state.gates.host<T>();
  const auto out = h.host<T>();
  for (Index at = 0; at < h.count(); ++at) {
    out[at] = std::tanh(gate(at / hidden, at));
    if (!gates.empty()) gates[at] = out[at];
  }
}

template <typename T>
void StepTanhCellGradient(const CellState& state, const StepGradients& gradients) {
  const Index hidden = HiddenSize(gradients.dh);
  const IncomingGradient<T> incoming(gradients);
  const auto h = state.gates.host<const T>();
  const auto dz = gradients.dz.host<T>();
  for (Index at = 0; at < std::ssize(h); ++at) {
    dz[at] = incoming(at / hidden, at) * (1 - h[at] * h[at]);
  }
}

template <typename T>
void StepLstmCell(const GateTerms& z, const CellState& state, const Tensor& h) {
  const Index hidden = HiddenSize(h);
  const GateReader<T> gate(z);
  const auto previous_c = state.previous_c.host<const T>();
  const auto gates = state.gates.host<T>();
  const auto c = state.c.host<T>();
  const auto out = h.host<T>();
  for (Index at = 0; at < h.count(); ++at) {
    const Index row = at / hidden;
    const Index first = at + 3 * row * hidden;
    const T i = GateSigmoid(gate(row, first));
    const T f = GateSigmoid(gate(row, first + hidden));
    const T o = GateSigmoid(gate(row, first + 2 * hidden));
    const T g = std::tanh(gate(row, first + 3 * hidden));
    c[at] = f * Continued(gate.cont[row], previous_c[at]) + i * g;
    out[at] = o * std::tanh(c[at]);
    if (gates.empty()) continue;
    for (Index k = 0; const T value : std::array{i, f, o, g}) gates[first + k++ * hidden] = value;
  }
}

template <typename T>
void StepLstmCellGradient(const CellState& state, const StepGradients& gradients) {
  const Index hidden = HiddenSize(gradients.dh);
  const IncomingGradient<T> incoming(gradients);
  const OptionalOperand<T> cont(gradients.cont, 1);
  const OptionalOperand<T> dc_later(gradients.dc);
  const auto previous_c = state.previous_c.host<const T>();
  const auto gates = state.gates.host<const T>();
  const auto c = state.c.host<const T>();
  const auto dz = gradients.dz.host<T>();
  const auto dprevious_c = gradients.dprevious_c.host<T>();
  for (Index at = 0; at < std::ssize(c); ++at) {
    const Index row = at / hidden;
    const Index first = at + 3 * row * hidden;
    const T i = gates[first];
    const T f = gates[first + hidden];
    const T o = gates[first + 2 * hidden];
    const T g = gates[first + 3 * hidden];
    const T squashed = std::tanh(c[at]);
    const T dh = incoming(row, at);
    const T dc = dc_later[at] + dh * o * (1 - squashed * squashed);
    dz[first] = dc * g * i * (1 - i);
    dz[first + hidden] = dc * Continued(cont[row], previous_c[at]) * f * (1 - f);
    dz[first + 2 * hidden] = dh * squashed * o * (1 - o);
    dz[first + 3 * hidden] = dc * i * (1 - g * g);
    dprevious_c[at] = Continued(cont[row], dc * f);
  }
}

}  // namespace

void StepCell(Cell cell, const GateTerms& z, const CellState& state, const Tensor& h) {
  WithRealType(h.type(), [&]<typename T>(T) {
    (cell == Cell::kLstm ? StepLstmCell<T> : StepTanhCell<T>)(z, state, h);
  });
}

void StepCellGradient(Cell cell, const CellState& state, const StepGradients& gradients) {
  WithRealType(gradients.dh.type(), [&]<typename T>(T) {
    (cell == Cell::kLstm ? StepLstmCellGradient<T> : StepTanhCellGradient<T>)(state, gradients);
  });
}

void ContinueStates(const Tensor& cont, const Tensor& h, const Tensor& continued) {
  WithRealType(h.type(), [&]<typename T>(T) {
    const Index hidden = HiddenSize(h);
    const auto factors = cont.host<const T>();
    const auto in = h.host<const T>();
    const auto out = continued.host<T>();
    for (Index row = 0; row < cont.count(); ++row) {
      for (Index at = row * hidden; at < (row + 1) * hidden; ++at) {
        out[at] = Continued(factors[row], in[at]);
      }
    }
  });
}

}  // namespace caffe::ops::host
