// The host's versions of the functions in cell.clh.
#pragma once

#include <cmath>

namespace caffe::ops::host {

template <typename T>
T Continued(T cont, T value) {
  return cont == 0 ? 0 : cont * value;
}

template <typename T>
T GateSigmoid(T z) {
  return 1 / (1 + std::exp(-z));
}

/// A limit of 0 is none.
template <typename T>
bool Exceeds(T value, T limit) {
  return limit > 0 && std::abs(value) > limit;
}

template <typename T>
T Limited(T value, T limit) {
  return Exceeds(value, limit) ? std::copysign(limit, value) : value;
}

}  // namespace caffe::ops::host
