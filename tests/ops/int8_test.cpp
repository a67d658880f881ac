// Every back end of the int8 ops against the reference, bit for bit.
#include "caffe/ops/int8/int8.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/int8/device/device.hpp"
#include "caffe/ops/int8/host/host.hpp"
#include "support/amx_model.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/fast_host.hpp"
#include "support/int8_kernels.hpp"

namespace caffe::ops::int8 {
namespace {

using Bytes = std::vector<std::uint8_t>;

Context PlainHost() { return Context::Host(DataType::kFloat); }

template <typename T>
Tensor TensorWith(const Shape& shape, const std::vector<T>& values) {
  Tensor tensor = PlainHost().Allocate(shape, DataTypeOf<T>());
  std::ranges::copy(values, tensor.host<T>().begin());
  return tensor;
}

Bytes BytesIn(const Tensor& tensor) {
  const Tensor flat = tensor.Reshaped({tensor.count()});
  const Tensor here = InFormat(PlainHost(), flat, flat.format());
  const auto* const first = static_cast<const std::uint8_t*>(here.memory()->handle());
  return {first, first + here.bytes()};
}

/// A row-major host tensor, channels-last and where `ctx` runs.
Tensor Placed(const Context& ctx, const Tensor& source) {
  if (!source) return {};
  const Shape& shape = source.shape();
  const Index channels = shape.rank() > 2 ? shape[1] : 1;
  const Index pixels = shape.rank() > 2 ? shape.count(2) : 1;
  const Index size = SizeOf(source.type());
  const Tensor moved = PlainHost().Allocate({source.count()}, source.type());
  for (Index i = 0; i < source.count(); ++i) {
    const Index to =
        (i / pixels / channels * pixels + i % pixels) * channels + i / pixels % channels;
    std::memcpy(static_cast<char*>(moved.memory()->handle()) + to * size,
                static_cast<char*>(source.memory()->handle()) + i * size, size);
  }
  const Tensor placed = ctx.AllocateLike(moved);
  Transfer(ctx, moved, placed);
  return placed.Reshaped(shape, Layout::kChannelsLast);
}

class Draws {
 public:
  explicit Draws(unsigned seed) : engine_(seed) {}

  int Below(int end) { return static_cast<int>(engine_() % end); }
  Index OneOf(const std::vector<Index>& values) { return values[engine_() % values.size()]; }
  float Real(float low, float high) {
    return low + (high - low) * static_cast<float>(Below(9973)) / 9973;
  }

  Tensor RandomBytes(const Shape& shape) {
    Bytes bytes(shape.count());
    for (std::uint8_t& byte : bytes) byte = Below(256);
    return TensorWith(shape, bytes);
  }
  Tensor RandomReals(const Shape& shape, float low, float high) {
    std::vector<float> reals(shape.count());
    for (float& real : reals) real = Real(low, high);
    return TensorWith(shape, reals);
  }

  /// For reals of about 1. The result starts as noise, so that an element left unwritten shows.
  Output RandomOutput(const Shape& shape) {
    const auto rounding = [&] {
      Rounding drawn{{Real(0.01F, 0.04F), Below(2) * Below(256)}};
      if (Below(3) == 0) drawn = {drawn.to, Real(-0.5F, 0), Real(0.5F, 2)};
      return drawn;
    };
    Output output;
    if (Below(3) == 0) output.epilogue.early = rounding();
    if (Below(2) == 0) output.epilogue.residual = rounding().to;
    if (Below(3) > 0) output.epilogue.result = rounding();
    if (output.epilogue.residual) output.residual = RandomBytes(shape);
    output.y = output.epilogue.result ? RandomBytes(shape) : RandomReals(shape, 5, 6);
    return output;
  }

  Axis RandomAxis() {
    Axis axis{.kernel = OneOf({1, 1, 2, 3, 3, 5}),
              .stride = OneOf({1, 1, 2, 3}),
              .pad = Below(3),
              .dilation = OneOf({1, 1, 1, 2})};
    axis.input = axis.extent() + Below(9);
    axis.output = (axis.input + axis.pad + Below(3) - axis.extent()) / axis.stride + 1;
    return axis;
  }

  Problem RandomProblem() {
    const bool is_depthwise = Below(4) == 0;
    const Index groups = is_depthwise ? OneOf({3, 16, 40}) : OneOf({1, 1, 1, 2, 8});
    return {1 + Below(3),
            groups * (is_depthwise ? 1 : OneOf({1, 3, 4, 16, 21})),
            groups * (is_depthwise ? 1 : OneOf({1, 2, 8, 16, 37})),
            groups,
            RandomAxis(),
            RandomAxis(),
            Below(2) * Below(256)};
  }

  ProductCall CallOf(const Problem& problem) {
    const float most = 2e-4F / std::sqrt(static_cast<float>(problem.depth()));
    return {problem,
            RandomBytes(
                {problem.batch, problem.in_channels, problem.rows.input, problem.columns.input}),
            RandomBytes({problem.out_channels * problem.depth()}),
            RandomReals({problem.out_channels}, most / 4, most),
            RandomReals({problem.out_channels}, -0.5F, 0.5F),
            RandomOutput({problem.batch, problem.out_channels, problem.rows.output,
                          problem.columns.output})};
  }

 private:
  std::mt19937 engine_;
};

Axis SameAxis(Index size, Index kernel) { return {size, kernel, 1, kernel / 2, 1, size}; }

/// Random ones, and those that reach each method's blocks and edges.
std::vector<ProductCall> ProductCalls(int random) {
  Draws draws(1);
  std::vector<ProductCall> calls;
  for (const Problem& problem :
       std::vector<Problem>{{3, 70, 33, 1, {}, {}, 9},
                            {2, 32, 128, 1, SameAxis(13, 1), SameAxis(9, 1), 0},
                            {3, 19, 20, 1, SameAxis(11, 3), SameAxis(9, 3), 200},
                            {1, 16, 16, 1, SameAxis(4, 3), SameAxis(130, 3), 0},
                            {2, 3, 16, 1, {29, 7, 2, 3, 1, 15}, {31, 7, 2, 3, 1, 16}, 117},
                            {1, 128, 128, 32, SameAxis(5, 3), SameAxis(6, 3), 3},
                            {2, 36, 36, 36, SameAxis(37, 3), SameAxis(45, 3), 128},
                            {2, 5, 7, 1, {40, 4, 2, 1, 1, 20}, {}, 77}}) {
    calls.push_back(draws.CallOf(problem));
  }
  for (int i = 0; i < random; ++i) calls.push_back(draws.CallOf(draws.RandomProblem()));
  return calls;
}

/// The sums that saturating instructions get wrong, as deep as each method allows.
std::vector<ProductCall> ExtremeCalls() {
  Draws draws(2);
  std::vector<ProductCall> calls;
  for (const Problem& problem :
       std::vector<Problem>{{1, kDeepestFilter, 2, 1, {}, {}, 0},
                            {1, kDeepestFilter / 36, 2, 1, SameAxis(4, 3), SameAxis(4, 3), 0}}) {
    ProductCall& call = calls.emplace_back(draws.CallOf(problem));
    std::ranges::fill(call.x.host<std::uint8_t>(), 255);
    std::ranges::fill(call.packed.host<std::uint8_t>(), 0x80);
    std::ranges::fill(call.packed.host<std::uint8_t>().first(problem.depth()), 127);
    call.output = {{}, draws.RandomReals(call.output.y.shape(), 0, 1)};
  }
  return calls;
}

Output PlacedOutput(const Context& ctx, const Output& output) {
  return {output.epilogue, Placed(ctx, output.y), Placed(ctx, output.residual)};
}

/// `run` gets the output where `ctx` runs, and `define` gets a copy of it on the plain host.
template <typename Run, typename Define>
void ExpectReferenceBits(const Context& ctx, Output output, const Run& run, const Define& define) {
  const Output placed = PlacedOutput(ctx, output);
  run(placed);
  output.y = PlainHost().AllocateLike(output.y);
  define(output);
  EXPECT_TRUE(BytesIn(placed.y) == BytesIn(Placed(testing::FastHostContext(), output.y)));
}

template <typename Pack, typename Run>
void ExpectReferenceProducts(const Context& ctx, const std::vector<ProductCall>& calls,
                             const Pack& pack, const Run& run) {
  for (ProductCall call : calls) {
    const Problem& problem = call.problem;
    SCOPED_TRACE(fmt::format("{} to {}, g{} {}x{}", call.x.shape(), call.output.y.shape(),
                             problem.groups, problem.rows.kernel, problem.columns.kernel));
    const std::vector<std::byte> packed = pack(
        problem, std::span(reinterpret_cast<std::int8_t*>(call.packed.host<std::uint8_t>().data()),
                           call.packed.count()));
    const auto* const first = reinterpret_cast<const std::uint8_t*>(packed.data());
    const Tensor filters = TensorWith({std::ssize(packed)}, Bytes(first, first + packed.size()));
    ExpectReferenceBits(
        ctx, call.output,
        [&](const Output& output) {
          run({problem, Placed(ctx, call.x), Placed(ctx, filters), Placed(ctx, call.factors),
               Placed(ctx, call.offsets), output});
        },
        [&](const Output& output) {
          call.output = output;
          reference::Convolve(call);
        });
  }
}

TEST(Int8Test, RoundsTiesToEvenStepsAndSaturates) {
  const Quantization quantization{0.5F, 3};
  const std::vector<std::pair<float, int>> cases = {{0, 3},          {0.25F, 3}, {0.75F, 5},
                                                    {-0.75F, 1},     {-1.8F, 0}, {999, 255},
                                                    {INFINITY, 255}, {NAN, 0}};
  for (const auto& [real, byte] : cases) EXPECT_EQ(quantization.ByteOf(real), byte) << real;
  EXPECT_EQ(quantization.RealOf(0), -1.5F);
}

TEST(Int8Test, ReferenceGivesSumsWorkedOutOnPaper) {
  // The bytes stand for 0 2 / -10 245, and the filter, 1 -2 / 3 127, starts in the padding.
  const Axis axis{2, 2, 1, 1, 1, 2};
  const Tensor y = PlainHost().Allocate({1, 1, 2, 2}, DataType::kFloat);
  reference::Convolve({{1, 1, 1, 1, axis, axis, 10},
                       TensorWith({1, 1, 2, 2}, Bytes{10, 12, 0, 255}),
                       TensorWith({4}, Bytes{1, 254, 3, 127}),
                       TensorWith<float>({1}, {0.5F}),
                       TensorWith<float>({1}, {1}),
                       {{}, y}});
  EXPECT_TRUE(std::ranges::equal(y.host<float>(), std::vector<float>{1, 128, -634, 15541.5F}));
}

TEST(Int8Test, RoundingFiltersTwiceChangesNothing) {
  constexpr Index kFilters = 5000;
  const Tensor weights = Draws(3).RandomReals({kFilters, 3}, -7, 7);
  const Filters once = RoundFilters(weights.host<float>(), kFilters, {});
  for (Index i = 0; i < weights.count(); ++i) {
    weights.host<float>()[i] = static_cast<float>(once.bytes[i]) * once.scales[i / 3];
  }
  const Filters twice = RoundFilters(weights.host<float>(), kFilters, {});
  EXPECT_TRUE(twice.bytes == once.bytes && twice.scales == once.scales);
  weights.host<float>()[7] = NAN;
  EXPECT_ERROR(RoundFilters(weights.host<float>(), kFilters, {}), "not a number");
}

/// This processor's, and models of those that it may lack.
std::vector<const host::Kernels*> KernelsToTest() {
  static const host::Kernels kAmx = host::WithAmx(host::ModelledVnniKernels(), amx::ModelledUnit());
  std::vector<const host::Kernels*> all = {&kAmx, &host::ModelledVnniKernels(),
                                           &host::ModelledArmKernels()};
  all.insert(all.end(), host::SupportedKernels().begin(), host::SupportedKernels().end());
  return all;
}

void ExpectReferenceOnHost(const host::Kernels& kernels, const std::vector<ProductCall>& calls) {
  SCOPED_TRACE(std::string(kernels.name));
  const Context ctx = testing::FastHostContext();
  const auto pack = [&](const Problem& problem, std::span<const std::int8_t> bytes) {
    return host::PackFilters(kernels, problem, bytes);
  };
  ExpectReferenceProducts(ctx, calls, pack,
                          [&](const ProductCall& call) { host::Convolve(ctx, kernels, call); });
}

TEST(Int8Test, HostProductsEqualTheReference) {
  for (const host::Kernels* kernels : KernelsToTest()) {
    const bool is_best = kernels == &host::BestKernels();
    testing::WithOneThreadAndThree(
        [&] { ExpectReferenceOnHost(*kernels, ProductCalls(is_best ? 100 : 20)); });
    ExpectReferenceOnHost(*kernels, ExtremeCalls());
  }
}

TEST(Int8Test, HostDepthwiseProductsEqualTheReference) {
  Draws draws(6);
  std::vector<ProductCall> calls;
  for (int i = 0; i < 16; ++i) {
    const auto axis = [&](Index stride, Index dilation) {
      Axis drawn{1 + draws.Below(9), i % 2 == 0 ? 3 : 5, stride, draws.Below(6), dilation};
      drawn.output = 1 + draws.Below(8);
      return drawn;
    };
    const Index channels = draws.OneOf({32, 40, 67});
    calls.push_back(draws.CallOf({1 + draws.Below(2), channels, channels, channels,
                                  axis(1 + draws.Below(3), 1 + draws.Below(2)),
                                  axis(1 + i / 2 % 2, 1), draws.Below(256)}));
  }
  for (const host::Kernels* kernels : host::SupportedKernels()) {
    testing::WithOneThreadAndThree([&] { ExpectReferenceOnHost(*kernels, calls); });
  }
}

TEST(Int8Test, HostProductsSaturateWhateverTheFactors) {
  Draws draws(7);
  for (const float huge : {1e30F, -1e30F, INFINITY, NAN}) {
    for (const bool is_factor : {true, false}) {
      ProductCall call = draws.CallOf({5, 8, 32, 1, {}, {}, 3});
      (is_factor ? call.factors : call.offsets).host<float>()[17] = huge;
      call.output = {{.result = Rounding{{0.01F, 9}, -0.05F, 2}},
                     draws.RandomBytes(call.output.y.shape())};
      for (const host::Kernels* kernels : KernelsToTest()) ExpectReferenceOnHost(*kernels, {call});
    }
  }
}

// AVX2 adds four products in 16 bits, as long as large bytes are rare.
TEST(Int8Test, HostProductsAreExactForLargeBytesAmongSmallOnes) {
  Draws draws(8);
  ProductCall call = draws.CallOf({450, 200, 2, 1, {}, {}, 0});
  std::ranges::fill(call.packed.host<std::uint8_t>(), 0x80);
  std::ranges::fill(call.packed.host<std::uint8_t>().first(200), 127);
  call.output = {{}, draws.RandomReals(call.output.y.shape(), 0, 1)};
  const std::span bytes = call.x.host<std::uint8_t>();
  for (size_t i = 0; i < bytes.size(); i += 8) {
    // The last windows have too many.
    const bool is_large = i > bytes.size() - 8000 || draws.Below(100) == 0;
    for (std::uint8_t& byte : bytes.subspan(i, 8)) {
      byte = draws.OneOf(is_large ? std::vector<Index>{0, 64, 65, 128, 129, 255, 255}
                                  : std::vector<Index>{0, 7, 64, 64});
    }
  }
  for (const host::Kernels* kernels : host::SupportedKernels())
    ExpectReferenceOnHost(*kernels, {call});
}

// Only pairs above 256 can saturate vpmaddubsw, and only with the largest weights.
TEST(Int8Test, HostProductsAreExactForEveryPairOfBytes) {
  Draws draws(5);
  ProductCall call = draws.CallOf({256 * 256 / 32, 64, 2, 1, {}, {}, 0});
  const std::span bytes = call.x.host<std::uint8_t>();
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? i / 2 : i / 512;
  std::ranges::fill(call.packed.host<std::uint8_t>(), 0x80);
  std::ranges::fill(call.packed.host<std::uint8_t>().first(64), 127);
  call.output = {{}, draws.RandomReals(call.output.y.shape(), 0, 1)};
  for (const int zero_point : {0, 130, 203, 204}) {
    SCOPED_TRACE(zero_point);
    call.problem.zero_point = zero_point;
    for (const host::Kernels* kernels : host::SupportedKernels()) {
      ExpectReferenceOnHost(*kernels, {call});
    }
  }
}

template <typename RunConvert, typename RunPool>
void ExpectReferenceElements(const Context& ctx, const RunConvert& convert, const RunPool& pool) {
  Draws draws(4);
  for (int i = 0; i < 40; ++i) {
    SCOPED_TRACE(i);
    PoolProblem problem{i % 2 == 0 ? PoolMethod::kMax : PoolMethod::kAverage, {}};
    Shape inputs{2, draws.OneOf({1, 5, 36, 304})};
    Shape outputs = inputs;
    for (const Axis& axis : {draws.RandomAxis(), draws.RandomAxis()}) {
      problem.axes.push_back(
          {axis.input, axis.kernel, axis.stride, axis.pad, axis.output, axis.dilation});
      inputs.push_back(axis.input);
      outputs.push_back(axis.output);
    }
    const Quantization from{draws.Real(0.005F, 0.02F), draws.Below(256)};
    const Tensor bytes = draws.RandomBytes(inputs);
    const Output pooled = i % 2 == 0
                              ? Output{{.result = Rounding{from}}, draws.RandomBytes(outputs)}
                              : draws.RandomOutput(outputs);
    ExpectReferenceBits(
        ctx, pooled, [&](const Output& output) { pool(problem, Placed(ctx, bytes), from, output); },
        [&](const Output& output) { reference::Pool(problem, bytes, from, output); });
    const Tensor x = i % 2 == 0 ? bytes : draws.RandomReals(inputs, -3, 3);
    ExpectReferenceBits(
        ctx, draws.RandomOutput(inputs),
        [&](const Output& output) { convert(Placed(ctx, x), from, output); },
        [&](const Output& output) { reference::Convert(x, from, output); });
  }
}

TEST(Int8Test, HostConversionsAndPoolingsEqualTheReference) {
  for (const host::Kernels* kernels : host::SupportedKernels()) {
    SCOPED_TRACE(std::string(kernels->name));
    ExpectReferenceElements(
        testing::FastHostContext(),
        [&](const auto&... arguments) { host::Convert(*kernels, arguments...); },
        [&](const auto&... arguments) { host::Pool(*kernels, arguments...); });
  }
}

TEST(Int8Test, DeviceConversionsAndPoolingsEqualTheReference) {
  REQUIRE_DEVICE();
  Context ctx(testing::TestDevice(), DataType::kFloat);
  ExpectReferenceElements(
      ctx, [&](const auto&... arguments) { Convert(ctx, arguments...); },
      [&](const auto&... arguments) { Pool(ctx, arguments...); });
}

TEST(Int8Test, DeviceConvertsPlanesAsTheReferenceDoes) {
  REQUIRE_DEVICE();
  Context ctx(testing::TestDevice(), DataType::kFloat);
  Draws draws(6);
  for (const Shape& shape : {Shape{2, 3, 5, 6}, Shape{3, 3, 7}}) {
    ASSERT_TRUE(ConvertsPlanes(ctx, shape));
    const Tensor x = draws.RandomReals(shape, -3, 3);
    ExpectReferenceBits(
        ctx, draws.RandomOutput(shape),
        [&](const Output& output) { Convert(ctx, InFormat(ctx, x, x.format()), {}, output); },
        [&](const Output& output) { reference::Convert(x, {}, output); });
  }
}

void ExpectReferenceOnDevice(const device::Variant& variant, std::vector<ProductCall> calls) {
  SCOPED_TRACE(variant.name());
  Context ctx(testing::TestDevice(), DataType::kFloat);
  ASSERT_EQ(device::Refusal(*ctx.device(), variant), std::nullopt);
  EXPECT_EQ(device::Disprove(*ctx.device(), variant), std::nullopt);
  std::erase_if(calls, [&](const ProductCall& call) {
    return variant.tile_filters > 64 && call.problem.group_filters() % variant.tile_filters != 0;
  });
  ExpectReferenceProducts(ctx, calls, device::PackFilters, [&](const ProductCall& call) {
    call.problem.is_depthwise() ? device::ConvolveDepthwise(ctx, call)
                                : device::Multiply(ctx, variant, call);
  });
}

TEST(Int8Test, DeviceProductsEqualTheReference) {
  REQUIRE_DEVICE();
  const device::Variant portable = device::VariantOf(device::Unit::kPortable);
  const device::Variant best = device::ChooseVariant({testing::TestDevice(), DataType::kFloat}, {});
  for (const device::Variant& variant : {portable, best}) {
    ExpectReferenceOnDevice(variant, ProductCalls(60));
    ExpectReferenceOnDevice(variant, ExtremeCalls());
    if (best.unit == portable.unit) break;
  }
}

TEST(Int8Test, EmulatedUnitsEqualTheReference) {
  REQUIRE_DEVICE();
  using device::Unit;
  std::vector<device::Variant> variants;
  for (const Unit unit : {Unit::kMmaSync, Unit::kWmmaGfx11}) {
    variants.push_back(device::VariantOf(unit));
    variants.back().is_emulated = true;
  }
  variants[0].tile_filters = 128;
  for (const device::Variant& variant : variants) ExpectReferenceOnDevice(variant, ProductCalls(4));
}

// On Hopper's unit, or where the device has no matrix unit on the emulated one.
TEST(Int8Test, TmaProductsEqualTheReference) {
  REQUIRE_DEVICE();
  Context ctx(testing::TestDevice(), DataType::kFloat);
  const DeviceInfo& info = ctx.device_info();
  if (info.ptx_arch >= 80 && info.ptx_arch != 90) GTEST_SKIP() << "another matrix unit";
  const Axis halving{15, 3, 2, 1, 1, 8};
  const Axis overhanging{9, 2, 2, 0, 3, 4};
  std::vector<Problem> problems = {{2, 144, 272, 1, SameAxis(13, 1), SameAxis(9, 1), 0},
                                   {3, 112, 80, 1, halving, SameAxis(7, 3), 0},
                                   {3, 128, 48, 1, overhanging, halving, 200},
                                   {2, 7, 16, 1, {29, 7, 2, 3, 1, 15}, {31, 7, 2, 3, 1, 16}, 117}};
  // Each team is a program, and a real unit's rings go round.
  if (info.ptx_arch == 90) {
    problems.push_back({50, 16, 64, 1, SameAxis(40, 1), SameAxis(41, 3), 0});
    problems.push_back({20, 64, 272, 1, SameAxis(40, 1), SameAxis(41, 1), 0});
    problems.push_back({9, 400, 144, 1, SameAxis(40, 1), SameAxis(41, 1), 9});
  }
  Draws draws(5);
  std::vector<ProductCall> calls;
  for (const Problem& problem : problems) {
    for (int round = 0; round < 3; ++round) {
      ProductCall call = draws.CallOf(problem);
      call.output.epilogue.result = Rounding{{0.01F, round == 0 ? 131 : 0}};
      call.output.y = draws.RandomBytes(call.output.y.shape());
      calls.push_back(call);
    }
  }
  ExpectReferenceProducts(ctx, calls, device::PackFilters, [&](const ProductCall& call) {
    device::Multiply(ctx, device::TmaVariantFor(info, call).value(), call);
  });
}

TEST(Int8Test, ProofFailsForAUnitThatComputesSomethingElse) {
  REQUIRE_DEVICE();
  // Its items cover only some of the tile.
  const device::Variant broken{.tile_pixels = 40, .is_emulated = true};
  EXPECT_EQ(device::Disprove(*testing::TestDevice(), broken), "its result is not the reference's");
}

}  // namespace
}  // namespace caffe::ops::int8
