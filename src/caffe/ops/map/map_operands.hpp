// The host's half of map_operands.clh.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/ops/map/map_backends.hpp"

namespace caffe::ops {

/// `layout_t` in map_operands.clh.
struct OperandLayout {
  std::int32_t pitch = 0;
  std::int32_t parts = 0;
  std::int32_t part_pitch = 0;
};

/// The operands and constants of one launch, and the text that tells map.cl what they are.
class MapOperands {
 public:
  explicit MapOperands(const MapCall& call) : call_(call) {}

  /// Adds the inputs of these roles that `terms` stand for, and returns those terms.
  std::vector<int> AddInputs(std::string_view macro, const std::vector<int>& terms,
                             std::initializer_list<Role> roles);

  /// Adds the outputs of a role, and returns their terms.
  std::vector<int> AddOutputs(std::string_view macro, std::span<const MapOutput> outputs,
                              Role role);

  void Count(std::string_view macro, Index count);

  void AddFormula(std::string_view name, std::string_view type, const std::vector<int>& arguments,
                  const std::vector<int>& results);

  Specialization Specialize(Specialization specialization) const;

  void Bind(Arguments& arguments) const;

 private:
  struct Operand {
    Tensor tensor;
    OperandLayout layout;
    bool is_written;
    /// Its memory if that may be passed as a common buffer.
    const Memory* sharable;
  };

  /// A driver's launch takes longer with each buffer that is not null, and operands that go by
  /// channel often lie in the same ones, as parameters do. Returns `homes` of map_operands.clh.
  std::array<std::uint32_t, 2> BindBuffers(Arguments& arguments) const;

  void Add(Role role, const Tensor& tensor, bool is_written);

  OperandLayout LayoutOf(Role role, const Tensor& tensor) const;

  const MapCall& call_;
  std::vector<Operand> operands_;
  std::vector<double> constants_;
  Index narrow_ = 0;
  std::string source_;
};

}  // namespace caffe::ops
