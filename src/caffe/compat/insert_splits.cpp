#include "caffe/util/insert_splits.hpp"

#include "caffe/net/splits.hpp"

namespace caffe {

void InsertSplits(const NetParameter& param, NetParameter* param_split) {
  *param_split = param;
  InsertSplits(*param_split);
}

}  // namespace caffe
