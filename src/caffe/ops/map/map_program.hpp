#pragma once

#include <array>
#include <vector>

#include "caffe/ops/map/map_backends.hpp"

namespace caffe::ops {

/// What the host does with one block of a map's elements. Each *place* holds a block: the first
/// are registers, and the others lie in a tensor, or hold values or sums that go by channel.
struct MapProgram {
  /// With `fuses_logistics`, each 1 / (1 + exp(t)) is one instruction.
  MapProgram(const MapCall& call, bool fuses_logistics);

  struct Instruction {
    Primitive primitive;
    std::array<int, 3> arguments;
    int result;
    /// If not 0, the primitive is kExp, but the result is 1 / (1 + exp(-logistic_slope * a)).
    float logistic_slope = 0;
  };
  struct Stream {
    const Tensor* tensor;
    int place;
    /// Whether the place lies in the tensor. If not, the two are copied.
    bool is_direct;
  };
  struct Pattern {
    int term;
    int place;
  };
  struct Sum {
    int output;
    int place;
  };

  int registers = 0;
  int places = 0;
  std::vector<Instruction> instructions;
  std::vector<Stream> loads;
  std::vector<Stream> stores;
  std::vector<Pattern> patterns;
  std::vector<Sum> sums;
};

}  // namespace caffe::ops
