// Errors about unknown layer types and fields, from each place where a prototxt can come.
#include "caffe/base/atomic_file.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/net.hpp"
#include "caffe/sgd_solvers.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

using UnknownLayerTest = FileTest;

TEST_F(UnknownLayerTest, NamesTheFileTheLineAndTheNearestName) {
  const std::pair<std::string, std::string> cases[] = {
      {"# layer { type: 'A' }\nlayer {\n name: 'c'\n type: 'Convolutoin' }",
       R"(unknown layer type "Convolutoin" (net:4). Did you mean "Convolution"?)"},
      {"layer { type: 'BatchNormalization' }", R"(The nearest known name is "BatchNorm".)"},
      {"layer [{ type: 'Parameter' top: 'x' },\n < type: 'Re' 'LV' >]", R"("ReLV" (net:2))"},
      {"layers { layer {\n type: 'cnov' } }", R"("cnov" (net:2). Did you mean "conv"?)"},
      {"layer { type: 'ReLU'\n relu_param { slope_of_negatives: 1 } }",
       R"(net:2: Message type "caffe.ReLUParameter" has no field named "slope_of_negatives". )"
       R"(It may belong to a fork of Caffe. The nearest known name is )"},
      // A fork's fields are not the news, wherever its type stands.
      {"layer { name: 'r' type: 'Reorg'\n reorg_param { stride: 2 } }",
       R"(net:1: layer "r": unknown layer type "Reorg".)"},
      {"layer { convolution_param { weight_filler { type: 'xavier' } deformable: true }\n"
       " type: 'DeformableConvolution' }",
       R"(net:2: layer "": unknown layer type "DeformableConvolution".)"},
      {"layer { type: 'Reorg' } layer { type: 'ReLU' botom: 'x' }", R"(Did you mean "bottom"?)"},
      {"layers { layer { type: 'conv' num_ouput: 1 } }", R"(Did you mean "num_output"?)"},
      {"layer { type: 'MOE' moe_param { } }", R"("MOE". It is a layer of OpenCL Caffe)"},
      {"layer { type: 'Noise' }", R"("Noise" (net:1). It is a layer of OpenCL Caffe)"},
      {"layer { type: 'Quantizer' top_data_type: CAFFE_HALF }", "a layer of OpenCL Caffe"},
  };
  for (const auto& mistake : cases) {
    WriteFile("net", mistake.first);
    EXPECT_ERROR(Net<float>("net", TEST), mistake.second);
  }
}

TEST_F(UnknownLayerTest, IsFoundInsideASolver) {
  const std::string start = "base_lr: 1 lr_policy: 'fixed' max_iter: 1\nnet_param {\n";
  WriteFile("solver", start + "layer { type: 'Imput' } }");
  EXPECT_ERROR(SGDSolver<float>("solver"), R"("Imput" (solver:3). Did you mean "Input"?)");
  WriteFile("solver", start + "layer { type: 'Reorg' reorg_param { } } }");
  EXPECT_ERROR(SGDSolver<float>("solver"), R"(solver:3: layer "": unknown layer type "Reorg")");
  WriteFile("solver", "\nbase_rl: 1");
  EXPECT_ERROR(SGDSolver<float>("solver"), "solver:2: ");
  EXPECT_ERROR(SGDSolver<float>("solver"), R"(Did you mean "base_lr"?)");
}

TEST_F(UnknownLayerTest, DoesNoHarmOutsideTheNetsPhase) {
  WriteFile("net",
            "layer { type: 'Input' top: 'x' input_param { shape { dim: 1 } } }"
            "layer { type: 'RegionLoss' bottom: 'x' include { phase: TRAIN } }");
  EXPECT_EQ(Net<float>("net", TEST).layers().size(), 1);
}

TEST_F(UnknownLayerTest, HasNoPlaceInAMessageFromCode) {
  EXPECT_ERROR(Net<float>(FromText<NetParameter>("layer { type: 'Sigmod' }")),
               R"(unknown layer type "Sigmod". Did you mean "Sigmoid"?)");
}

}  // namespace
}  // namespace caffe::testing
