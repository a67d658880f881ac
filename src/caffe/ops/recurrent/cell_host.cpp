#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "caffe/base/error.hpp"
#include "caffe/ops/elementwise/optional_operand.hpp"
#include "caffe/ops/recurrent/cell.hpp"
#include "caffe/ops/recurrent/gate_functions.hpp"

namespace caffe::ops::host {
namespace {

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

/// The gates of one unit. The methods are those of cell.clh.
template <Cell kCell, typename T>
struct CellUnit {
  static constexpr Index kGates = GatesOf(kCell);

  int Clip(T clip) {
    int clipped = 0;
    for (int k = 0; k < (kCell == Cell::kGru ? 2 : kGates); ++k) {
      if (Exceeds(z[k], clip)) clipped |= 1 << k;
      z[k] = Limited(z[k], clip);
    }
    if constexpr (kCell == Cell::kGru) {
      const T candidate = z[3] + GateSigmoid(z[1]) * z[2];
      if (Exceeds(candidate, clip)) {
        z[2] = 0;
        z[3] = Limited(candidate, clip);
        clipped |= 0b1110;
      }
    }
    return clipped;
  }

  T Advance(T cont, T& c) {
    if constexpr (kCell == Cell::kLstm) {
      z = {GateSigmoid(z[0]), GateSigmoid(z[1]), GateSigmoid(z[2]), std::tanh(z[3])};
      const auto [i, f, o, g] = z;
      c = f * Continued(cont, c) + i * g;
      return o * std::tanh(c);
    } else if constexpr (kCell == Cell::kGru) {
      const T u = GateSigmoid(z[0]);
      const T r = GateSigmoid(z[1]);
      z = {u, r, z[2], std::tanh(z[3] + r * z[2])};
      return c = u * Continued(cont, c) + (1 - u) * z[3];
    } else {
      return z[0] = kCell == Cell::kRelu ? std::max<T>(z[0], 0) : std::tanh(z[0]);
    }
  }

  void Differentiate(T cont, T previous_c, T c, T dh, T& dc) {
    if constexpr (kCell == Cell::kLstm) {
      const auto [i, f, o, g] = z;
      const T squashed = std::tanh(c);
      const T dcell = dc + dh * o * (1 - squashed * squashed);
      z = {dcell * g * i * (1 - i), dcell * Continued(cont, previous_c) * f * (1 - f),
           dh * squashed * o * (1 - o), dcell * i * (1 - g * g)};
      dc = Continued(cont, dcell * f);
    } else if constexpr (kCell == Cell::kGru) {
      const auto [u, r, m, n] = z;
      const T dcell = dc + dh;
      const T dn = dcell * (1 - u) * (1 - n * n);
      z = {dcell * (Continued(cont, previous_c) - n) * u * (1 - u), dn * m * r * (1 - r), dn * r,
           dn};
      dc = Continued(cont, dcell * u);
    } else if constexpr (kCell == Cell::kRelu) {
      z[0] = z[0] > 0 ? dh : 0;
    } else {
      z[0] = dh * (1 - z[0] * z[0]);
    }
  }

  std::array<T, kGates> z;
};

template <Cell kCell, typename T>
void StepUnits(const GateTerms& z, const CellState& state, const Tensor& h) {
  constexpr Index kGates = GatesOf(kCell);
  const Index hidden = HiddenSize(h);
  const auto clip = static_cast<T>(state.limits.clip);
  const GateReader<T> gate(z);
  const OptionalOperand<T> previous_c(state.previous_c);
  const auto gates = state.gates.host<T>();
  const auto c = state.c.host<T>();
  const auto out = h.host<T>();
  for (Index at = 0; at < h.count(); ++at) {
    const Index row = at / hidden;
    const Index first = at + (kGates - 1) * row * hidden;
    CellUnit<kCell, T> unit{};
    for (Index k = 0; k < kGates; ++k) unit.z[k] = gate(row, first + k * hidden);
    const auto unclipped = unit.z;
    if (clip > 0) unit.Clip(clip);
    T cell = previous_c[at];
    out[at] = unit.Advance(gate.cont[row], cell);
    if (HasC(kCell)) c[at] = cell;
    if (gates.empty()) continue;
    for (Index k = 0; k < kGates; ++k)
      gates[first + k * hidden] = (clip > 0 ? unclipped : unit.z)[k];
  }
}

template <Cell kCell, typename T>
void DifferentiateUnits(const CellState& state, const StepGradients& gradients) {
  constexpr Index kGates = GatesOf(kCell);
  const Index hidden = HiddenSize(gradients.dh);
  const auto clip = static_cast<T>(state.limits.clip);
  const auto gradient_clip = static_cast<T>(state.limits.gradient_clip);
  const IncomingGradient<T> incoming(gradients);
  const OptionalOperand<T> cont(gradients.cont, 1);
  const OptionalOperand<T> dc_later(gradients.dc);
  const OptionalOperand<T> dc_outside(gradients.dc_outside);
  const OptionalOperand<T> previous_c(state.previous_c);
  const OptionalOperand<T> c(state.c);
  const auto gates = state.gates.host<const T>();
  const auto dz = gradients.dz.host<T>();
  const auto dprevious_c = gradients.dprevious_c.host<T>();
  for (Index at = 0; at < gradients.dh.count(); ++at) {
    const Index row = at / hidden;
    const Index first = at + (kGates - 1) * row * hidden;
    CellUnit<kCell, T> unit{};
    for (Index k = 0; k < kGates; ++k) unit.z[k] = gates[first + k * hidden];
    int clipped = 0;
    if (clip > 0) {
      T cell = previous_c[at];
      clipped = unit.Clip(clip);
      unit.Advance(cont[row], cell);
    }
    T dc = dc_later[at] + dc_outside[at];
    unit.Differentiate(cont[row], previous_c[at], c[at], incoming(row, at), dc);
    for (Index k = 0; k < kGates; ++k) {
      dz[first + k * hidden] = (clipped >> k & 1) != 0 ? 0 : Limited(unit.z[k], gradient_clip);
    }
    if (HasC(kCell)) dprevious_c[at] = dc;
  }
}

/// Calls `body.operator()<cell, T>()`.
template <typename Body>
void WithCellAndType(Cell cell, DataType type, const Body& body) {
  WithRealType(type, [&]<typename T>(T) {
    switch (cell) {
      case Cell::kTanh:
        return body.template operator()<Cell::kTanh, T>();
      case Cell::kLstm:
        return body.template operator()<Cell::kLstm, T>();
      case Cell::kRelu:
        return body.template operator()<Cell::kRelu, T>();
      case Cell::kGru:
        return body.template operator()<Cell::kGru, T>();
      case Cell::kResetFirstGru:
        throw ConfigError("a GRU that resets first takes no step without its products");
    }
  });
}

}  // namespace

void StepCell(Cell cell, const GateTerms& z, const CellState& state, const Tensor& h) {
  WithCellAndType(cell, h.type(),
                  [&]<Cell kCell, typename T>() { StepUnits<kCell, T>(z, state, h); });
}

void StepCellGradient(Cell cell, const CellState& state, const StepGradients& gradients) {
  WithCellAndType(cell, gradients.dh.type(), [&]<Cell kCell, typename T>() {
    DifferentiateUnits<kCell, T>(state, gradients);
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
