#include "caffe/ops/conv/epilogue.hpp"

namespace caffe::ops {

void Epilogue::Bind(Arguments& arguments) const {
  In(scale).Bind(arguments);
  In(shift).Bind(arguments);
  In(residual).Bind(arguments);
  arguments.AddReal(rectifier.negative_slope);
  arguments.AddReal(rectifier.ceiling);
  // The EPILOGUE_ bits of epilogue.clh.
  arguments.AddIndex((scale ? 1 : 0) | (shift ? 2 : 0) | (residual ? 4 : 0) |
                     (rectifier.is_identity() ? 0 : 8));
}

}  // namespace caffe::ops
