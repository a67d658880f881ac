// The cells of recurrences, as ops/recurrent/cell.hpp defines them.

/// Replaces each of the first `kCount` gates by its sigmoid.
template <int kCount, int kGates>
void Squash(Vector (&z)[kGates]) {
  Vector powers[kCount];
  CAFFE_UNROLLED
  for (int k = 0; k < kCount; ++k) powers[k] = z[k] * -kLog2E;
  RaiseTwo(powers);
  CAFFE_UNROLLED
  for (int k = 0; k < kCount; ++k) z[k] = 1 / (1 + powers[k]);
}

/// Leaves in `z` what a gradient needs, and returns h. `c` comes in continued.
template <Cell kCell, int kGates>
Vector AdvanceUnits(Vector (&z)[kGates], Vector& c) {
  if constexpr (kCell == Cell::kLstm) {
    Squash<3>(z);
    z[3] = Tanh(z[3]);
    c = z[1] * c + z[0] * z[3];
    return z[2] * Tanh(c);
  } else if constexpr (kCell == Cell::kGru) {
    Squash<2>(z);
    z[3] = Tanh(z[3] + z[1] * z[2]);
    return c = z[0] * c + (1 - z[0]) * z[3];
  } else {
    return z[0] = kCell == Cell::kRelu ? Max(Vector{}, z[0]) : Tanh(z[0]);
  }
}

template <Cell kCell>
[[gnu::flatten]] void AdvanceCellsOf(const CellStep& step) {
  constexpr int kGates = GatesOf(kCell);
  constexpr int kRecurrentGates = kCell == Cell::kGru ? 3 : kGates;
  ForEachVector(step.hidden, [&](Index unit, auto lanes) {
    const auto continued = [&](const float* past, Index at) {
      return step.cont == 0 || past == nullptr ? Vector{} : step.cont * lanes.Get(past + at);
    };
    Vector z[kGates];
    CAFFE_UNROLLED
    for (int k = 0; k < kGates; ++k) {
      const Index at = k * step.hidden + unit;
      z[k] = lanes.Get(step.input + at);
      if (k < kRecurrentGates) z[k] += continued(step.recurrent, at);
      if (step.constant != nullptr) z[k] += lanes.Get(step.constant + at);
    }
    Vector c = continued(step.previous_c, unit);
    lanes.Put(step.h + unit, AdvanceUnits<kCell>(z, c));
    if (HasC(kCell)) lanes.Put(step.c + unit, c);
    if (step.gates == nullptr) return;
    CAFFE_UNROLLED
    for (int k = 0; k < kGates; ++k) lanes.Put(step.gates + k * step.hidden + unit, z[k]);
  });
}

void AdvanceCells(Cell cell, const CellStep& step) {
  if (cell == Cell::kLstm) return AdvanceCellsOf<Cell::kLstm>(step);
  if (cell == Cell::kGru) return AdvanceCellsOf<Cell::kGru>(step);
  if (cell == Cell::kRelu) return AdvanceCellsOf<Cell::kRelu>(step);
  AdvanceCellsOf<Cell::kTanh>(step);
}
