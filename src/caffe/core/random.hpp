// Counter-based random numbers: a draw is a function of a key and a position, so host and device
// agree, and neither threads nor layouts change the result. core/random.clh is the device's half.
#pragma once

#include <array>
#include <cstdint>

namespace caffe {

/// Names one stream of random numbers. Kernels take it as `Plain<RandomKey>` and `random_key_t`.
struct RandomKey {
  std::uint32_t low = 0;
  std::uint32_t high = 0;

  static RandomKey FromBits(std::uint64_t bits) {
    return {static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32)};
  }
  std::uint64_t bits() const { return std::uint64_t{high} << 32 | low; }

  /// An independent stream for each `index`: a pass, a sample, a rank.
  RandomKey Derive(std::uint64_t index) const;

  /// Words [4 * block, 4 * block + 4) of the stream, by Philox 4x32-10.
  std::array<std::uint32_t, 4> Block(std::uint64_t block) const;
  std::uint32_t Word(std::uint64_t position) const { return Block(position / 4)[position % 4]; }
  /// In [0, 1), from the top 24 bits of Word(position).
  float Uniform(std::uint64_t position) const {
    return static_cast<float>(Word(position) >> 8) * 0x1p-24F;
  }
};

/// Draws from a stream in order.
class RandomSequence {
 public:
  explicit RandomSequence(RandomKey key) : key_(key) {}

  std::uint32_t Word();
  /// In [0, 1).
  double Uniform() { return Word() * 0x1p-32; }
  /// With mean 0 and variance 1.
  double Gaussian();
  /// In [0, bound).
  std::uint32_t Below(std::uint32_t bound) {
    return static_cast<std::uint32_t>(std::uint64_t{Word()} * bound >> 32);
  }

 private:
  RandomKey key_;
  std::uint64_t position_ = 0;
  std::array<std::uint32_t, 4> block_{};
};

/// The next key of the calling thread's generator, which `Caffe::set_random_seed` restarts.
RandomKey DrawRandomKey();

}  // namespace caffe
