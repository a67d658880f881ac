#include <algorithm>
#include <cctype>

#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

/// RNN, GRU and LSTM.
class RecurrenceImport {
 public:
  explicit RecurrenceImport(Node& node)
      : node_(node),
        is_lstm_(node.op_type() == "LSTM"),
        gates_(is_lstm_ ? std::vector<Index>{0, 2, 1, 3}
                        : (node.op_type() == "GRU" ? std::vector<Index>{0, 1, 2}
                                                   : std::vector<Index>{0})),
        is_batch_first_(node.Flag("layout")) {
    node.Ignore({"hidden_size"});
    for (const size_t input : {1, 2, 3}) node.constant_input(input, "the weights");
    const Shape& weights = node.input(2)->shape();
    if (weights.rank() != 3 || node.input(1)->rank() != 3)
      throw FileError("its weights need three axes");
    directions_ = weights[0];
    settings_.set_num_output(units_ = weights[2]);
    settings_.set_direction(static_cast<RecurrentParameter::Direction>(
        node.Choice("direction", {"forward", "reverse", "bidirectional"})));
    settings_.set_linear_before_reset(node.Flag("linear_before_reset"));
    settings_.set_sequence_lengths(node.optional_input(4) != nullptr);
    if (node.Has("clip")) settings_.set_clip(node.Float("clip", 0));
    ReadActivations();
    const DraftBlob* const peepholes = node.constant_input(7, "the peepholes");
    if (node.Flag("input_forget") ||
        (peepholes != nullptr &&
         std::ranges::count(peepholes->values(), 0.0) != peepholes->count())) {
      throw Unsupported("no layer has peepholes, or couples its gates");
    }
  }

  Operands Run() const {
    int tops = is_lstm_ ? 3 : 2;
    while (tops > 1 && !node_.wants_output(tops - 1)) --tops;
    Operands outputs = node_.draft().Add(
        node_.op_type(), Bottoms(),
        [&](LayerParameter& layer) { *layer.mutable_recurrent_param() = settings_; }, tops,
        Params());
    DraftBlob* const steps = Reshape(outputs[0], {0, 0, directions_, units_});
    outputs[0] = Permute(
        steps, is_batch_first_ ? std::vector<Index>{1, 0, 2, 3} : std::vector<Index>{0, 2, 1, 3});
    std::transform(outputs.begin() + 1, outputs.end(), outputs.begin() + 1,
                   [&](Operand x) { return InLayout(x); });
    return outputs;
  }

 private:
  void ReadActivations() {
    node_.Ignore({"activation_alpha", "activation_beta"});
    const schema::Attribute* const given = node_.Find("activations");
    if (given == nullptr) return;
    std::string names;
    for (const std::string& name : given->strings()) names += name + " ";
    std::ranges::transform(names, names.begin(), [](unsigned char c) { return std::tolower(c); });
    const auto are = [&](const std::string& each) { return names == each || names == each + each; };
    const bool is_plain = gates_.size() == 1;
    if (is_plain && are("relu ")) return settings_.set_activation(RecurrentParameter::RELU);
    if (!are(fmt::format("{}tanh {}", is_plain ? "" : "sigmoid ", is_lstm_ ? "tanh " : ""))) {
      throw Unsupported("no layer has the activations {}", names);
    }
  }

  /// To or from the order of the layers, which have the batch second.
  Operand InLayout(Operand x) const { return is_batch_first_ ? Permute(x, {1, 0, 2}) : x; }

  /// Exporters spell a state of zeros as a constant that is expanded to the batch.
  static bool IsZero(const DraftBlob* state) {
    while (state != nullptr &&
           (state->MadeBy("Expand") != nullptr || state->MadeBy("StridedSlice") != nullptr)) {
      state = state->maker->bottoms[0];
    }
    return state == nullptr ||
           (state->is_constant && std::ranges::count(state->values(), 0.0) == state->count());
  }

  Operands Bottoms() const {
    Operands bottoms = {InLayout(node_.input(0))};
    if (settings_.sequence_lengths()) bottoms.push_back(node_.input(4));
    DraftBlob* const hidden = node_.optional_input(5);
    DraftBlob* const cell = node_.optional_input(6);
    if (IsZero(hidden) && IsZero(cell)) return bottoms;
    bottoms.push_back(
        InLayout(hidden != nullptr ? hidden : Expand(Number(cell, 0), ShapeOf(cell))));
    if (!IsZero(cell)) bottoms.push_back(InLayout(cell));
    return bottoms;
  }

  /// From directions x (gates * units) x any, with the gates in the layer's order.
  Operand InGateOrder(Operand weights) const {
    DraftBlob* const blocks = Reshape(weights, {directions_, std::ssize(gates_), -1});
    DraftBlob* const ordered =
        is_lstm_ ? Gather(blocks, node_.draft().Integers(gates_), 1) : blocks;
    ordered->name = weights->name;
    return ordered;
  }

  Operands Params() const {
    const Index size = std::ssize(gates_) * units_;
    Operand biases = node_.optional_input(3);
    if (biases == nullptr)
      biases =
          Expand(node_.draft().Constant({}, {0}), node_.draft().Integers({directions_, 2 * size}));
    DraftBlob* const of_input = Slice(biases, 1, 0, size);
    Operand of_state = Slice(biases, 1, size, kToTheEnd);
    Operand within_reset = nullptr;
    if (settings_.linear_before_reset()) {
      within_reset = Slice(of_state, 1, size - units_, size);
      of_state =
          Concat({Slice(of_state, 1, 0, size - units_), Binary("Mul", within_reset, 0.0)}, 1);
    }
    Operands params = {InGateOrder(node_.input(1)), InGateOrder(node_.input(2)),
                       InGateOrder(Binary("Add", of_input, of_state))};
    if (within_reset != nullptr) params.push_back(within_reset);
    return params;
  }

  Node& node_;
  bool is_lstm_;
  /// For each of the layer's gates, ONNX's number.
  std::vector<Index> gates_;
  bool is_batch_first_;
  Index directions_ = 1;
  Index units_ = 0;
  RecurrentParameter settings_;
};

[[maybe_unused]] const bool kRecurrencesRegistered = RegisterOperators(
    {"GRU", "LSTM", "RNN"}, [](Node& node) { return RecurrenceImport(node).Run(); });

}  // namespace
}  // namespace caffe::onnx
