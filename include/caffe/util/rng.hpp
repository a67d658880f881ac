// Random generators in the form that the standard library's and Boost's distributions take.
#pragma once

#include <algorithm>
#include <boost/random/mersenne_twister.hpp>  // Layers for Caffe rely on these two.
#include <boost/random/uniform_int.hpp>
#include <random>

#include "caffe/common.hpp"
#include "caffe/util/math_functions.hpp"

namespace caffe {

using rng_t = std::mt19937;

class Caffe::RNG {
 public:
  /// Without a seed, it takes one from the calling thread's generator.
  explicit RNG(unsigned int seed = caffe_rng_rand()) : generator_(seed) {}
  rng_t* generator() { return &generator_; }

 private:
  rng_t generator_;
};

/// A generator for the calling thread. Each call seeds it anew from the one that
/// `Caffe::set_random_seed` restarts, so keep the pointer for a run of draws.
inline rng_t* caffe_rng() {
  thread_local Caffe::RNG own(0);
  own.generator()->seed(caffe_rng_rand());
  return own.generator();
}

template <typename Iterator, typename Generator>
void shuffle(Iterator begin, Iterator end, Generator* generator) {
  std::shuffle(begin, end, *generator);
}

template <typename Iterator>
void shuffle(Iterator begin, Iterator end) {
  std::shuffle(begin, end, *caffe_rng());
}

}  // namespace caffe
