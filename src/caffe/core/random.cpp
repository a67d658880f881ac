#include "caffe/core/random.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "caffe/settings.hpp"

namespace caffe {
namespace {

using Words = std::array<std::uint32_t, 4>;

/// Salmon, Moraes, Dror and Shaw: "Parallel random numbers: as easy as 1, 2, 3".
Words Philox(RandomKey key, Words counter) {
  for (int round = 0; round < 10; ++round) {
    const auto first = RandomKey::FromBits(std::uint64_t{0xD2511F53} * counter[0]);
    const auto second = RandomKey::FromBits(std::uint64_t{0xCD9E8D57} * counter[2]);
    counter = {second.high ^ counter[1] ^ key.low, second.low, first.high ^ counter[3] ^ key.high,
               first.low};
    key.low += 0x9E3779B9;
    key.high += 0xBB67AE85;
  }
  return counter;
}

struct KeyGenerator {
  RandomKey seed{std::random_device{}(), std::random_device{}()};
  std::uint64_t drawn = 0;
};

thread_local KeyGenerator key_generator;

}  // namespace

// The third word of the counter keeps derived keys apart from the stream's own words.
RandomKey RandomKey::Derive(std::uint64_t index) const {
  const RandomKey halves = FromBits(index);
  const Words words = Philox(*this, {halves.low, halves.high, 1, 0});
  return {words[0], words[1]};
}

Words RandomKey::Block(std::uint64_t block) const {
  const RandomKey halves = FromBits(block);
  return Philox(*this, {halves.low, halves.high, 0, 0});
}

std::uint32_t RandomSequence::Word() {
  if (position_ % 4 == 0) block_ = key_.Block(position_ / 4);
  return block_[position_++ % 4];
}

double RandomSequence::Gaussian() {
  const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
  return radius * std::cos(2 * std::numbers::pi * Uniform());
}

RandomKey DrawRandomKey() { return key_generator.seed.Derive(key_generator.drawn++); }

void Caffe::set_random_seed(unsigned int seed) { key_generator = {RandomKey::FromBits(seed), 0}; }

}  // namespace caffe
