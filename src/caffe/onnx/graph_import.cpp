#include "caffe/onnx/graph_import.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "caffe/onnx/compound_layers.hpp"
#include "caffe/onnx/example_inputs.hpp"
#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<schema::Node>;
using Opsets = google::protobuf::RepeatedPtrField<schema::Opset>;

bool IsStandardDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// 0 if there is none.
Index VersionOf(const Opsets& opsets, const std::string& domain) {
  const auto found = std::ranges::find_if(opsets, [&](const schema::Opset& opset) {
    return IsStandardDomain(domain) ? IsStandardDomain(opset.domain()) : opset.domain() == domain;
  });
  return found != opsets.end() ? found->version() : 0;
}

/// The names of one graph or function.
struct Scope {
  /// Counts the readers among `nodes`, and within their branches.
  void CountReaders(const Nodes& nodes) {
    for (const schema::Node& node : nodes) {
      for (const std::string& input : node.input()) ++readers[input];
      for (const schema::Attribute& attribute : node.attribute()) {
        CountReaders(attribute.g().node());
        for (const schema::ValueInfo& output : attribute.g().output()) ++readers[output.name()];
      }
    }
  }

  void Bind(const std::string& name, Operand value) {
    values[name] = value;
    if (value == nullptr) return;
    if (value->name.empty()) value->name = prefix + name;
    value->readers += readers[name];
  }

  /// Null for what a node without layers should have given.
  Operand Find(const std::string& name) const {
    const auto found = values.find(name);
    if (found != values.end()) return found->second;
    if (outer == nullptr) throw FileError("nothing before it gives \"{}\"", name);
    return outer->Find(name);
  }

  const Opsets* opsets;
  /// That of the graph which this one is a branch of.
  const Scope* outer = nullptr;
  /// Those of the call, in a function.
  Attributes attributes = {};
  std::string prefix = {};
  int depth = 0;
  std::map<std::string, Operand> values = {};
  std::map<std::string, int> readers = {};
  /// The inputs of a function that its call leaves out.
  std::set<std::string> absent = {""};
};

class GraphWalk {
 public:
  GraphWalk(ModelFile& file, Draft& draft) : file_(file), draft_(draft) {}

  GraphImport Run(int attempt) {
    const schema::Graph& graph = file_.model().graph();
    Scope scope{&file_.model().opset_import()};
    Enter(graph, scope);
    AddInputs(graph, scope, attempt);
    const Operands outputs = Walk(graph, scope);
    std::set<std::string> names;
    for (int i = 0; i < graph.output_size(); ++i) {
      const std::string& name = graph.output(i).name();
      if (names.insert(name).second) result_.outputs.emplace_back(name, outputs[i]);
    }
    return std::move(result_);
  }

 private:
  bool has_failed() const { return !result_.unsupported.empty() || !result_.mismatch.empty(); }

  /// Returns `action()`, or nothing after noting why not.
  template <typename Action>
  Operands Try(const std::string& place, const Action& action) {
    try {
      return action();
    } catch (const Unsupported& error) {
      result_.unsupported.push_back(fmt::format("{}: {}", place, error.what()));
    } catch (const ConfigError& error) {
      if (!has_failed()) result_.mismatch = fmt::format("{}: {}", place, error.what());
    } catch (FileError& error) {
      error.AddContext(place);
      if (!has_failed()) throw;
    }
    return {};
  }

  void Enter(const schema::Graph& graph, Scope& scope) {
    // Fewer values than this are means, scales and the like.
    constexpr Index kFewestLearned = 5;
    if (graph.sparse_initializer_size() > 0)
      result_.unsupported.emplace_back("no blob holds a sparse initializer");
    scope.CountReaders(graph.node());
    for (const schema::ValueInfo& output : graph.output()) ++scope.readers[output.name()];
    for (const schema::Tensor& tensor : graph.initializer()) {
      if (!scope.readers.contains(tensor.name())) continue;
      const Operands read = Try(fmt::format("initializer \"{}\"", tensor.name()), [&] {
        DraftBlob* const values = draft_.Constant(file_.ValuesOf(tensor));
        const float* const first = values->blob->cpu_data();
        // A mask has numbers that no training would reach.
        const auto is_ordinary = [](float value) { return std::abs(value) < 1e20F; };
        values->is_weight = values->is_real() && values->count() >= kFewestLearned &&
                            std::all_of(first, first + values->count(), is_ordinary);
        return Operands{values};
      });
      scope.Bind(tensor.name(), read.empty() ? nullptr : read[0]);
    }
  }

  void AddInputs(const schema::Graph& graph, Scope& scope, int attempt) {
    Operands inputs;
    for (const schema::ValueInfo& input : graph.input()) {
      if (std::ranges::count(graph.initializer(), input.name(), &schema::Tensor::name) > 0)
        continue;
      const Operands added = Try(fmt::format("input \"{}\"", input.name()), [&] {
        return Operands{AddExampleInput(draft_, graph, input, attempt)};
      });
      scope.Bind(input.name(), added.empty() ? nullptr : added[0]);
      inputs.insert(inputs.end(), added.begin(), added.end());
    }
    const auto has_batch = [&](const DraftBlob* input) {
      return input->rank() > 1 && input->extents[0].is_fixed() &&
             input->extents[0] == inputs[0]->extents[0];
    };
    if (!std::ranges::all_of(inputs, has_batch)) return;
    for (DraftBlob* input : inputs) input->extents[0] = draft_.stated_batch();
  }

  Operands Walk(const schema::Graph& graph, Scope& scope) {
    Walk(graph.node(), scope);
    Operands outputs;
    for (const schema::ValueInfo& output : graph.output()) {
      outputs.push_back(WithContext("an output", [&] { return scope.Find(output.name()); }));
    }
    return outputs;
  }

  void Walk(const Nodes& nodes, Scope& scope) {
    constexpr int kDeepest = 32;
    constexpr int kMostNodes = 200'000;
    if (scope.depth > kDeepest)
      throw FileError("its functions and branches nest over {} deep", kDeepest);
    for (const schema::Node& node : nodes) {
      if (++nodes_ > kMostNodes) throw FileError("it has over {} nodes", kMostNodes);
      const std::string name = node.output().empty() ? "" : node.output(0);
      const std::string place =
          fmt::format("node \"{}\" ({}{}{}, opset {})", node.name().empty() ? name : node.name(),
                      node.domain(), node.domain().empty() ? "" : ".", node.op_type(),
                      VersionOf(*scope.opsets, node.domain()));
      draft_.set_scope(scope.prefix + name);
      const Operands outputs = Try(place, [&] { return Import(node, scope); });
      // A stand-in lets the nodes after a failed one be looked at too.
      DraftBlob* const stand_in = outputs.empty() ? StandInFor(node, scope) : nullptr;
      for (int i = 0; i < node.output_size(); ++i) {
        scope.Bind(node.output(i), i < std::ssize(outputs) ? outputs[i] : stand_in);
      }
    }
  }

  static Operand StandInFor(const schema::Node& node, const Scope& scope) {
    const auto found = node.input().empty() ? scope.values.end() : scope.values.find(node.input(0));
    return found != scope.values.end() ? found->second : nullptr;
  }

  static Attributes AttributesOf(const schema::Node& node, const Scope& scope) {
    Attributes attributes;
    for (const schema::Attribute& attribute : node.attribute()) {
      const auto passed = scope.attributes.find(attribute.ref_attr_name());
      if (attribute.ref_attr_name().empty()) attributes[attribute.name()] = &attribute;
      if (passed != scope.attributes.end()) attributes[attribute.name()] = passed->second;
    }
    return attributes;
  }

  Operands Import(const schema::Node& source, Scope& scope) {
    const auto& functions = file_.model().functions();
    const auto function = std::ranges::find_if(functions, [&](const schema::Function& each) {
      return each.name() == source.op_type() && each.domain() == source.domain() &&
             each.overload() == source.overload();
    });
    if (function != functions.end()) return Call(*function, source, scope);
    const bool is_if = source.op_type() == "If";
    const auto importer = Operators().find(source.op_type());
    if (!IsStandardDomain(source.domain()) || (!is_if && importer == Operators().end())) {
      throw Unsupported("no layer does this operator");
    }
    Node::Wiring wiring;
    for (const std::string& input : source.input()) {
      wiring.inputs.push_back(scope.absent.contains(input) ? nullptr : scope.Find(input));
      if (wiring.inputs.back() == nullptr && !scope.absent.contains(input)) return {};
    }
    for (const std::string& output : source.output())
      wiring.is_read.push_back(!output.empty() && scope.readers[output] > 0);
    const auto& results = file_.model().graph().output();
    wiring.is_last = scope.depth == 0 && !source.output().empty() &&
                     scope.readers[source.output(0)] ==
                         std::ranges::count(results, source.output(0), &schema::ValueInfo::name);
    const Index opset = VersionOf(*scope.opsets, "");
    if (opset < 1) throw FileError("the model does not state its opset");
    Node node(draft_, file_, source, opset, AttributesOf(source, scope), std::move(wiring));
    Operands outputs = is_if ? Branch(node, scope) : importer->second(node);
    node.CheckAllAreRead();
    for (int i = static_cast<int>(outputs.size()); i < node.num_outputs(); ++i) {
      if (node.wants_output(i) && !has_failed())
        throw Unsupported("no layer gives its output {}", i);
    }
    if (outputs.size() != 1 || outputs[0] == nullptr) return outputs;
    // A node that changes nothing is no reader itself.
    if (outputs[0] == node.optional_input(0)) --outputs[0]->readers;
    if (outputs[0]->name.empty()) outputs[0] = Recognized(outputs[0]);
    return outputs;
  }

  Operands Call(const schema::Function& function, const schema::Node& call, const Scope& caller) {
    Scope scope{function.opset_import().empty() ? caller.opsets : &function.opset_import(), nullptr,
                AttributesOf(call, caller), call.name() + "/", caller.depth + 1};
    for (const schema::Attribute& usual : function.attribute_proto())
      scope.attributes.emplace(usual.name(), &usual);
    scope.CountReaders(function.node());
    for (const std::string& output : function.output()) ++scope.readers[output];
    for (int i = 0; i < function.input_size(); ++i) {
      if (i >= call.input_size() || caller.absent.contains(call.input(i))) {
        scope.absent.insert(function.input(i));
      } else {
        scope.Bind(function.input(i), caller.Find(call.input(i)));
      }
    }
    Walk(function.node(), scope);
    Operands outputs;
    for (const std::string& output : function.output()) outputs.push_back(scope.Find(output));
    return outputs;
  }

  Operands WalkBranch(const schema::Attribute* branch, const Scope& outer) {
    if (branch == nullptr) throw FileError("it lacks a branch");
    Scope scope{outer.opsets, &outer, outer.attributes, outer.prefix, outer.depth + 1};
    scope.absent = outer.absent;
    Enter(branch->g(), scope);
    return Walk(branch->g(), scope);
  }

  /// Both branches run, unless the shapes decide between them. The other branch then need not even
  /// fit those shapes, so it is left out, and the net takes only inputs that choose as these do.
  Operands Branch(Node& node, const Scope& scope) {
    DraftBlob* const condition = node.input(0);
    const std::array branches = {node.Find("else_branch"), node.Find("then_branch")};
    if (condition->count() != 1)
      throw ConfigError("its condition has {} values", condition->count());
    const bool is_folded = condition->example().is_folded();
    const bool holds = !is_folded || condition->values()[0] != 0;
    const size_t layers = draft_.layers().size();
    Operands taken = WalkBranch(branches[holds ? 1 : 0], scope);
    if (condition->is_constant || has_failed()) return taken;

    const Operands other = WalkBranch(branches[holds ? 0 : 1], scope);
    const auto are_alike = [](Operand a, Operand b) {
      return a->rank() == b->rank() && a->type() == b->type();
    };
    if (!has_failed() && std::ranges::equal(taken, other, are_alike)) {
      for (size_t i = 0; i < taken.size(); ++i) {
        taken[i] =
            draft_.Add("If", {holds ? taken[i] : other[i], holds ? other[i] : taken[i], condition});
      }
      return taken;
    }
    if (!is_folded && !has_failed())
      throw Unsupported("its branches give results of different ranks");
    if (!is_folded) return {};
    result_ = {};
    draft_.Forget(layers);
    const auto explain = [](LayerParameter& layer) {
      layer.mutable_assert_param()->set_message(
          "inputs of these sizes take a branch of the model that was left out. Export it with "
          "fixed sizes");
    };
    draft_.Add("Assert", {holds ? condition : Unary("Not", condition)}, explain, 0);
    return WalkBranch(branches[holds ? 1 : 0], scope);
  }

  ModelFile& file_;
  Draft& draft_;
  GraphImport result_;
  int nodes_ = 0;
};

}  // namespace

GraphImport ImportGraph(ModelFile& file, Draft& draft, int attempt) {
  return GraphWalk(file, draft).Run(attempt);
}

}  // namespace caffe::onnx
