#pragma once

#include <array>
#include <vector>

#include "caffe/ops/map/map_backends.hpp"

namespace caffe::ops {

/// What the host does with one block of a map's elements. Each *place* holds a block: the first
/// are registers, and the others lie in a tensor, or hold values or sums that go by channel.
struct MapProgram {
  explicit MapProgram(const MapCall& call);

  struct Instruction {
    Primitive primitive;
    std::array<int, 3> arguments;
    int result;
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
