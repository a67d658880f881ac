// Which unit multiplies. The ways to most of them are covered by no standard, so none is trusted on
// a device until it has given the reference's very bytes there.
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"
#include "caffe/ops/int8/device/device.hpp"
#include "caffe/runtime/vendor_features.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe::ops::int8::device {
namespace {

constexpr Index kWideTile = 128;

std::vector<Unit> VendorUnits(const DeviceInfo& device) {
  if (device.ptx_arch >= 80) return {Unit::kMmaSync, Unit::kDp4a};
  if (device.ptx_arch >= 61) return {Unit::kDp4a};
  if (const int arch = AmdArchOf(device); arch != 0) {
    if (arch >= 0x1100)
      return {arch >= 0x1200 ? Unit::kWmmaGfx12 : Unit::kWmmaGfx11, Unit::kAmdDot};
    return {Unit::kMfma, Unit::kAmdDot};
  }
  if (device.HasExtension("cl_intel_subgroup_matrix_multiply_accumulate")) {
    return {std::ranges::count(device.sub_group_sizes, 8) > 0 ? Unit::kDpas8 : Unit::kDpas16};
  }
  if (device.HasExtension("cl_arm_integer_dot_product_accumulate_int8")) return {Unit::kArmDot};
  return {};
}

/// The fastest first. One that the chip lacks does not build.
std::vector<Unit> LikelyUnits(const DeviceInfo& device) {
  std::vector<Unit> units = AllowsVendorFeatures() ? VendorUnits(device) : std::vector<Unit>();
  if (device.HasExtension("cl_khr_integer_dot_product")) units.push_back(Unit::kKhronosDot);
  return units;
}

/// A wide tile reads less for each product. A narrow one leaves room for more groups at once, which
/// matters more where the depth is small or the tiles are few.
bool SuitsWideTile(const DeviceInfo& device, const Problem& problem) {
  const Index tiles = CeilDiv(problem.pixels(), kWideTile) * (problem.out_channels / kWideTile);
  const bool keeps_groups = problem.groups == 1 || problem.group_channels() % 16 == 0;
  return keeps_groups && problem.group_filters() % kWideTile == 0 && problem.depth() >= 512 &&
         tiles >= 2 * device.compute_units;
}

bool IsTrusted(const Context& ctx, const Variant& variant) {
  static const std::string kKernels =
      tuning::ChecksumOfKernels("ops/int8/") + tuning::ChecksumOfKernels("ops/conv/tensor_core/");
  // A unit that the chip lacks is no news.
  if (Refusal(*ctx.device(), variant)) return false;
  return !UnitProofs::Shared().Failure(
      ctx,
      {kKernels, "int8 " + variant.name(), fmt::format("steps of {} bytes", variant.step_bytes),
       [=](Device& device) { return Disprove(device, variant); }});
}

Tensor HostBytesOf(std::span<const std::byte> bytes) {
  Tensor tensor = Context::Host(DataType::kFloat).Allocate({std::ssize(bytes)}, DataType::kUint8);
  std::ranges::copy(bytes, std::as_writable_bytes(tensor.host<std::uint8_t>()).begin());
  return tensor;
}

/// A row-major host tensor's bytes, in the order of a channels-last one.
Tensor WithChannelsLast(const Tensor& images) {
  const Index channels = images.shape()[1];
  const Index pixels = images.shape().count(2);
  Tensor moved = Context::Host(DataType::kFloat).Allocate({images.count()}, DataType::kUint8);
  for (Index i = 0; i < images.count(); ++i) {
    const Index plane = i / pixels;
    moved.host<std::uint8_t>()[(plane / channels * pixels + i % pixels) * channels +
                               plane % channels] = images.host<std::uint8_t>()[i];
  }
  return moved;
}

/// On the plain host. It has more steps than any ring has stages, two tiles of pixels or more, and
/// every part of an epilogue.
ProductCall ProofCall(const Variant& variant) {
  const Index filters = variant.tile_filters;
  const Index channels = variant.unit == Unit::kWgmma ? variant.step_bytes - 16 : 48;
  const Context host = Context::Host(DataType::kFloat);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): every proof is the same.
  const auto bytes = [&](const Shape& shape) {
    Tensor tensor = host.Allocate(shape, DataType::kUint8);
    std::ranges::generate(tensor.host<std::uint8_t>(), [&] { return random() >> 8; });
    return tensor;
  };
  const auto reals = [&](float most) {
    Tensor tensor = host.Allocate({filters}, DataType::kFloat);
    std::uniform_real_distribution<float> draw(most / 2, most);
    std::ranges::generate(tensor.host<float>(), [&] { return draw(random); });
    return tensor;
  };
  const Problem problem{2, channels, filters, 1, {7, 3, 1, 1, 1, 7}, {11, 3, 1, 1, 1, 11}, 119};
  const Shape results{2, filters, 7, 11};
  const Epilogue epilogue{Rounding{{0.03F, 131}}, Quantization{0.01F, 90}, Rounding{{0.04F, 120}}};
  return {problem,
          bytes({2, channels, 7, 11}),
          bytes({filters * problem.depth()}),
          reals(1e-5F),
          reals(0.1F),
          {epilogue, bytes(results), bytes(results)}};
}

}  // namespace

std::string Variant::name() const {
  constexpr std::string_view kNames[] = {"portable", "dp4a",  "khr_dot", "arm_dot",
                                         "amd_dot",  "mma",   "wmma11",  "wmma12",
                                         "mfma",     "dpas8", "dpas16",  "wgmma"};
  return fmt::format("{}{} {}x{}", is_emulated ? "emulated " : "", kNames[static_cast<int>(unit)],
                     tile_pixels, tile_filters);
}

Specialization Variant::specialization() const {
  return Specialization(DataType::kFloat)
      .Define("UNIT", static_cast<Index>(unit))
      .Define("EMULATED", is_emulated ? 1 : 0)
      .Define("TILE_M", tile_pixels)
      .Define("TILE_N", tile_filters)
      .Define("THREADS", threads)
      .Define("STAGES", stages)
      .Define("WIDTH", 16);
}

Variant VariantOf(Unit unit) {
  // An item of a Mali, or of an Intel GPU in sub-groups of 16, has about 64 registers.
  if (unit == Unit::kArmDot || unit == Unit::kKhronosDot) return {.unit = unit, .tile_pixels = 32};
  if (unit < Unit::kMmaSync) return {.unit = unit};
  return {.unit = unit,
          .tile_pixels = 128,
          .threads = unit == Unit::kDpas16 ? 256 : 128,
          .stages = unit == Unit::kMmaSync ? 3 : 2};
}

Variant ChooseVariant(const Context& ctx, const ProductCall& call) {
  const DeviceInfo& device = ctx.device_info();
  if (device.ptx_arch == 90) {
    const std::optional<Variant> variant = TmaVariantFor(device, call);
    if (variant && IsTrusted(ctx, *variant)) return *variant;
  }
  for (const Unit unit : LikelyUnits(device)) {
    const Variant usual = VariantOf(unit);
    Variant wide = usual;
    wide.tile_filters = kWideTile;
    if (unit == Unit::kMmaSync && SuitsWideTile(device, call.problem) && IsTrusted(ctx, wide)) {
      return wide;
    }
    if (IsTrusted(ctx, usual)) return usual;
  }
  return VariantOf(Unit::kPortable);
}

std::optional<std::string> Disprove(Device& device, const Variant& variant) {
  const ProductCall truth = ProofCall(variant);
  reference::Convolve(truth);
  const Tensor expected = WithChannelsLast(truth.output.y);

  Context ctx(&device, DataType::kFloat);
  const auto upload = [&](const Tensor& tensor) { return InFormat(ctx, tensor, tensor.format()); };
  const std::span filters(reinterpret_cast<std::int8_t*>(truth.packed.host<std::uint8_t>().data()),
                          truth.packed.count());
  const Output output{truth.output.epilogue, ctx.AllocateLike(expected),
                      upload(WithChannelsLast(truth.output.residual))};
  Fill(ctx, output.y, 0);  // The pool may hand out an earlier proof's result.
  Multiply(ctx, variant,
           {truth.problem, upload(WithChannelsLast(truth.x)),
            upload(HostBytesOf(PackFilters(truth.problem, filters))), upload(truth.factors),
            upload(truth.offsets), output});
  const Tensor got = InFormat(Context::Host(DataType::kFloat), output.y, expected.format());
  if (std::ranges::equal(got.host<std::uint8_t>(), expected.host<std::uint8_t>())) {
    return std::nullopt;
  }
  return "its result is not the reference's";
}

}  // namespace caffe::ops::int8::device
