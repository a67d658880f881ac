#include "caffe/io/weights.hpp"

#include <map>

#include "caffe/base/atomic_file.hpp"
#include "caffe/core/random.hpp"
#include "caffe/io/hdf5.hpp"
#include "caffe/io/proto_files.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

using WeightsTest = FileTest;
using Hdf5Test = FileTest;

constexpr const char* kPlainWeights = "layer { name: 'a' blobs { shape { dim: 2 } data: [1, 2] } }";

std::map<std::string, std::string> LayersByName(const NetParameter& net) {
  std::map<std::string, std::string> layers;
  for (const LayerParameter& layer : net.layer()) layers[layer.name()] = layer.DebugString();
  return layers;
}

TEST_F(WeightsTest, TakesNamesAndBlobsFromEveryDialect) {
  for (const char* text :
       {"name: 'n' layer { name: 'a' type: 'T' top: 't' blobs { shape { dim: 2 } data: [1, 2] } }",
        "layers { name: 'a' type: RELU blobs_lr: 1 blobs { shape { dim: 2 } data: [1, 2] } }",
        "layers { top: 't' layer { name: 'a' blobs { shape { dim: 2 } data: [1, 2] } } }"}) {
    io::WriteBinaryProto(FromText<NetParameter>(text), "w");
    EXPECT_EQ(io::ReadWeights("w").DebugString(),
              FromText<NetParameter>(kPlainWeights).DebugString());
  }
}

TEST_F(WeightsTest, IgnoresAForksFieldUnderOneOfOurNumbers) {
  auto forked = FromText<NetParameter>(kPlainWeights);
  LayerParameter::GetReflection()
      ->MutableUnknownFields(forked.mutable_layer(0))
      ->AddLengthDelimited(LayerParameter::kClipParamFieldNumber, "\xFF not a ClipParameter");
  io::WriteBinaryProto(forked, "w");
  EXPECT_ERROR(io::ReadBinaryProto("w", forked), "is damaged");
  EXPECT_EQ(io::ReadWeights("w").DebugString(),
            FromText<NetParameter>(kPlainWeights).DebugString());
}

TEST_F(WeightsTest, RefusesOtherFiles) {
  io::WriteBinaryProto(FromText<SolverState>("iter: 2 learned_net: 'run.caffemodel'"), "state");
  EXPECT_ERROR(io::ReadWeights("state"), "is not a .caffemodel");
  io::WriteBinaryProto(FromText<BlobProto>("data: 1"), "mean");
  EXPECT_ERROR(io::ReadWeights("mean"), "holds no layers");
  WriteFile("prototxt", kPlainWeights);
  EXPECT_ERROR(io::ReadWeights("prototxt"), "is text");
}

TEST_F(WeightsTest, EveryTruncationIsNoticedAndNoDamageCrashes) {
  const std::string whole = FromText<NetParameter>(kPlainWeights).SerializeAsString();
  RandomSequence random(RandomKey::FromBits(1));
  for (size_t size = 0; size < whole.size(); ++size) {
    WriteFile("w", whole.substr(0, size));
    EXPECT_ERROR(io::ReadWeights("w"), "w: ");
    std::string damaged = whole;
    damaged[size] = static_cast<char>(random.Word());
    WriteFile("w", damaged);
    const std::string error = ErrorOf([] { io::ReadWeights("w"); });
    EXPECT_TRUE(error.empty() || error.starts_with("w: ")) << error;
  }
}

TEST_F(WeightsTest, Hdf5KeepsAnyLayerName) {
  REQUIRE_OPTION("USE_HDF5");
  auto weights = FromText<NetParameter>(R"(
      layer { name: "bare" }
      layer { name: "shares" blobs { } blobs { shape { } double_data: 0.1 } })");
  for (const char* name :
       {"a", "a/bn", "a/0", "a/%0", "b/c/d", "/e", "f//g/", ".", "", "7", "%h"}) {
    LayerParameter& layer = *weights.add_layer() = FromText<NetParameter>(kPlainWeights).layer(0);
    layer.set_name(name);
    layer.mutable_blobs(0)->set_data(0, static_cast<float>(weights.layer_size()));
  }
  io::WriteWeightsHdf5(weights, "w");
  EXPECT_EQ(LayersByName(io::ReadWeights("w")), LayersByName(weights));
  EXPECT_EQ(io::Hdf5Group::OpenFile("w").ShapeOf("data/a/bn/0"), Shape{2});
  Truncate("w");
  EXPECT_ERROR(io::ReadWeights("w"), "truncated");
}

TEST_F(WeightsTest, Hdf5HoldsDiffsApart) {
  REQUIRE_OPTION("USE_HDF5");
  io::WriteWeightsHdf5(
      FromText<NetParameter>("layer { name: 'a' blobs { shape { dim: 1 } data: 1 diff: 2 } }"), "w",
      true);
  EXPECT_EQ(io::Hdf5Group::OpenFile("w").ReadBlob("data/a/0").data(0), 1);
  EXPECT_EQ(io::Hdf5Group::OpenFile("w").ReadBlob("diff/a/0").data(0), 2);
}

TEST_F(Hdf5Test, RoundTripsEachKindOfValue) {
  REQUIRE_OPTION("USE_HDF5");
  const auto pair = FromText<BlobProto>("shape { dim: 2 } double_data: [0.1, -2]");
  io::Hdf5Group::WriteFile("f", [&](io::Hdf5Group& root) {
    root.WriteInt("iter", -3);
    root.WriteString("net", "a b");
    root.WriteBlob("deep/down/pair", pair);
    root.WriteBlob("none", FromText<BlobProto>("shape { dim: 0 }"));
  });
  const io::Hdf5Group root = io::Hdf5Group::OpenFile("f");
  EXPECT_EQ(root.Names(), (std::vector<std::string>{"deep", "iter", "net", "none"}));
  EXPECT_EQ(root.ReadInt("iter"), -3);
  EXPECT_EQ(root.ReadString("net"), "a b");
  EXPECT_EQ(root.OpenGroup("deep").ReadBlob("down/pair").DebugString(), pair.DebugString());
  EXPECT_TRUE(root.ReadBlob("none").data().empty());
  EXPECT_FALSE(root.Has("no/such"));
  EXPECT_ERROR(root.OpenGroup("deep").ReadInt("x"), R"(f: cannot open the dataset "deep/x")");
  EXPECT_ERROR(root.ReadInt("deep/down/pair"), "is 2, where 1 elements");
  EXPECT_ERROR(root.ReadInt("net"), "cannot read numbers");
  EXPECT_ERROR(root.ReadString("iter"), "not one string");
}

TEST_F(Hdf5Test, AFailedWriteLeavesNothing) {
  REQUIRE_OPTION("USE_HDF5");
  const auto write = [](io::Hdf5Group& root) {
    root.WriteBlob("b", FromText<BlobProto>("shape { dim: 2 } data: 1"));
  };
  EXPECT_ERROR(io::Hdf5Group::WriteFile("f", write), "its shape is 2, but it has 1 values");
  EXPECT_TRUE(NamesIn().empty());
}

}  // namespace
}  // namespace caffe::testing
