#include "caffe/core/cell.hpp"

#include "caffe/core/storage.hpp"

namespace caffe {

Cell::Cell() : storage_(std::make_shared<Storage>(DataType::kFloat, 0)) { Clear(); }

void Cell::Set(const Tensor& tensor) { storage_->Hold(tensor); }
void Cell::Clear() { storage_->Discard(); }
std::optional<Tensor> Cell::Get() const { return storage_->Held(); }

}  // namespace caffe
