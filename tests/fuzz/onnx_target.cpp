// An ONNX model of odd nodes is refused, or becomes a net that can be built.
#include <glog/logging.h>

#include <algorithm>

#include "caffe/net.hpp"
#include "caffe/onnx/import.hpp"
#include "caffe/onnx/operators.hpp"
#include "fuzz/targets.hpp"

namespace caffe::fuzz {
namespace {

namespace schema = onnx::schema;

constexpr Index kOddIntegers[] = {1, 0, 2, -1, 3, 4, -2, -5, 1 << 30, INT64_MAX, INT64_MIN};
constexpr int kOnnxTypes[] = {schema::Tensor::FLOAT, schema::Tensor::FLOAT, schema::Tensor::INT64,
                              schema::Tensor::INT64, schema::Tensor::BOOL};
constexpr std::string_view kAttributeNames[] = {
    "axis",        "axes",       "perm",           "kernel_shape", "strides",   "pads",
    "dilations",   "group",      "keepdims",       "to",           "k",         "blocksize",
    "num_groups",  "ceil_mode",  "q_num_heads",    "kv_num_heads", "num_heads", "batch_dims",
    "transB",      "size",       "output_padding", "output_shape", "split",     "starts",
    "ends",        "value",      "equation",       "mode",         "auto_pad",  "direction",
    "then_branch", "else_branch"};
constexpr std::string_view kAttributeWords[] = {"linear",        "reflect", "SAME_UPPER",
                                                "bidirectional", "...i,ij", "ii"};

class ModelMaker {
 public:
  explicit ModelMaker(Choices& choices) : choices_(choices) {}

  schema::Model Make() {
    schema::Model model;
    model.add_opset_import()->set_version(choices_.Among(std::array{23, 17, 11, 9}));
    schema::Graph& graph = *model.mutable_graph();
    for (int i = choices_.Below(2); i >= 0; --i) FillInput(*graph.add_input());
    for (int i = choices_.Below(4); i > 0; --i) {
      FillTensor(*graph.add_initializer());
      graph.mutable_initializer()->rbegin()->set_name(NewName());
    }
    FillNodes(graph, 0);
    return model;
  }

 private:
  std::string NewName() { return names_.emplace_back("v" + std::to_string(names_.size())); }
  Index Extent() { return choices_.Among(std::array{2, 1, 4, 3, 2, 4, 0}); }

  void FillInput(schema::ValueInfo& input) {
    input.set_name(NewName());
    auto& type = *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(choices_.Among(kOnnxTypes));
    auto& shape = *type.mutable_shape();
    for (int rank = choices_.Among(std::array{4, 3, 2, 1, 0}); rank > 0; --rank) {
      shape.dim_size() == 0 && choices_.OneIn(3) ? shape.add_dim()->set_dim_param("batch")
                                                 : shape.add_dim()->set_dim_value(Extent());
    }
  }

  void FillTensor(schema::Tensor& tensor) {
    tensor.set_data_type(choices_.Among(kOnnxTypes));
    Index count = 1;
    for (int rank = choices_.Among(std::array{1, 1, 0, 2, 3, 4}); rank > 0; --rank) {
      tensor.add_dims(Extent());
      count *= *tensor.dims().rbegin();
    }
    for (Index i = 0, value = 0; i < count; ++i) {
      if (i < 4) value = choices_.Among(kOddIntegers);
      if (tensor.data_type() == schema::Tensor::FLOAT)
        tensor.add_float_data(static_cast<float>(value));
      if (tensor.data_type() == schema::Tensor::INT64) tensor.add_int64_data(value);
      if (tensor.data_type() == schema::Tensor::BOOL)
        tensor.add_int32_data(static_cast<int>(value & 1));
    }
  }

  void FillAttribute(schema::Attribute& attribute, int depth) {
    attribute.set_name(std::string(choices_.Among(kAttributeNames)));
    attribute.set_i(choices_.Among(kOddIntegers));
    attribute.set_s(std::string(choices_.Among(kAttributeWords)));
    for (int i = choices_.Below(5); i > 0; --i) attribute.add_ints(choices_.Among(kOddIntegers));
    if (attribute.name() == "value") FillTensor(*attribute.mutable_t());
    if (attribute.name().ends_with("branch") && depth == 0) FillNodes(*attribute.mutable_g(), 1);
  }

  void FillNodes(schema::Graph& graph, int depth) {
    const onnx::OperatorTable& table = onnx::Operators();
    for (int count = choices_.Among(std::array{1, 1, 2, 3}); count > 0; --count) {
      schema::Node& node = *graph.add_node();
      const auto chosen = std::next(table.begin(), choices_.Below(std::ssize(table) + 1));
      node.set_op_type(chosen == table.end() ? "If" : std::string(chosen->first));
      for (int i = choices_.Among(std::array{1, 2, 2, 3, 4, 5, 7}); i > 0; --i) {
        node.add_input(choices_.OneIn(12) ? "" : choices_.Among(names_));
      }
      for (int i = choices_.Among(std::array{0, 0, 1, 2}); i > 0; --i)
        FillAttribute(*node.add_attribute(), depth);
      for (int i = choices_.Among(std::array{1, 1, 1, 2, 3}); i > 0; --i)
        node.add_output(NewName());
    }
    graph.add_output()->set_name(graph.node().rbegin()->output(0));
    if (choices_.OneIn(4)) graph.add_output()->set_name(choices_.Among(names_));
  }

  Choices& choices_;
  std::vector<std::string> names_;
};

}  // namespace

void OnnxModels(Choices& choices) {
  constexpr int kMostElementsRun = 1 << 14;
  std::string bytes = ModelMaker(choices).Make().SerializeAsString();
  if (choices.OneIn(8)) Damage(choices, bytes);
  NetParameter definition;
  if (!Accepts([&] { definition = onnx::Import(FileWith(bytes)); })) return;

  definition.set_force_backward(true);
  Net<float> net(definition);  // What was imported must not be refused here.
  const auto is_small = [](const auto& blob) { return blob->count() <= kMostElementsRun; };
  if (std::ranges::all_of(net.blobs(), is_small)) Accepts([&] { net.ForwardBackward(); });
}

}  // namespace caffe::fuzz
