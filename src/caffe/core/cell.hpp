#pragma once

#include <memory>
#include <optional>

#include "caffe/core/tensor.hpp"

namespace caffe {

class Storage;

/// Keeps one tensor, as it is, between two steps. Unlike a plain member, a cell is filled and
/// emptied by the replay of a tape as it was by the recorded work. Copies are one cell.
class Cell {
 public:
  Cell();

  /// `tensor` may be no tensor. The cell counts among the holders of its memory.
  void Set(const Tensor& tensor);
  void Clear();
  /// Nothing if the cell is empty.
  std::optional<Tensor> Get() const;

  /// As an Array's.
  const void* identity() const { return storage_.get(); }

 private:
  std::shared_ptr<Storage> storage_;
};

}  // namespace caffe
