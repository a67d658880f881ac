#include "caffe/graph/passes/epilogues.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "caffe/graph/ops/moments.hpp"
#include "caffe/graph/ops/product.hpp"
#include "caffe/graph/passes/expression.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

constexpr AxisSpan kChannelAxis{1, 2};

/// What has joined a product so far.
struct Chain {
  Id end;
  Value scale = {};
  Value shift = {};
  Id residual = -1;
  ops::Formula activation = {};
  Id activation_operand = -1;
  std::vector<int> layers = {};
};

class EpilogueFuser {
 public:
  EpilogueFuser(Graph& graph, const std::vector<Id>& order, const Goal& goal)
      : graph_(graph), order_(order), goal_(goal), usage_(graph, order, goal) {}

  FusedProducts Run() {
    for (const Id product : ProductsByPriority()) {
      const Id first_new = graph_.size();
      const Id end = FuseMoments(product) ? product : FuseChain(product);
      for (Id id = first_new; id < graph_.size(); ++id) new_nodes_[end].push_back(id);
    }
    for (const Id id : order_) {
      if (const auto found = new_nodes_.find(id); found != new_nodes_.end()) {
        result_.order.insert(result_.order.end(), found->second.begin(), found->second.end());
      }
      result_.order.push_back(id);
    }
    return std::move(result_);
  }

 private:
  /// Of two products that are added, the first here takes the other as its residual. That is the
  /// later one, unless one is a strided data gradient, which adds to only a part of its result.
  std::vector<Id> ProductsByPriority() const {
    std::vector<Id> products;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const ProductOp* product = ProductOf(graph_[*id]);
      if (usage_.is_live[*id] && product != nullptr && !product->gives_weights()) {
        products.push_back(*id);
      }
    }
    std::stable_partition(products.begin(), products.end(), [this](Id id) {
      const ProductOp::Settings& settings = ProductOf(graph_[id])->settings();
      return settings.direction == ops::ConvDirection::kDataGradient &&
             std::ranges::any_of(settings.problem.axes, [](const ops::ConvAxis& axis) {
               return axis.stride > axis.kernel;
             });
    });
    return products;
  }

  bool FuseMoments(Id product) {
    const std::vector<Id>& users = usage_.users[product];
    const auto moments = std::ranges::find_if(users, [this](Id user) {
      const auto* const op = dynamic_cast<const MomentsOp*>(graph_[user].op.get());
      return op != nullptr && op->channels() == kChannelAxis;
    });
    if (moments == users.end()) return false;
    for (int i = 0; i < 3; ++i) {
      Node& node = graph_[*moments + i];
      node = {.kind = Kind::kResult, .shape = node.shape, .inputs = {product}, .result = i + 1};
    }
    graph_[product].op = std::make_shared<ProductOp>(ProductOf(graph_[product])->settings(),
                                                     ProductEpilogue{.measures_moments = true});
    return true;
  }

  /// Whether the value can vanish into what reads it.
  bool IsPrivate(Id id) const {
    return !usage_.is_tensor[id] && goal_.SavedAs(id) == Supply::kNone;
  }

  /// The primitive that alone reads `id`, or -1.
  Id SoleReader(Id id) const {
    const std::vector<Id>& users = usage_.users[id];
    if (!IsPrivate(id) || users.size() != 1 || !CanJoin(users[0])) return -1;
    return users[0];
  }

  bool CanJoin(Id id) const {
    return graph_[id].kind == Kind::kPrimitive && !taken_.contains(id) &&
           goal_.GivenAs(id) == Supply::kNone && goal_.SavedAs(id) != Supply::kMask;
  }

  Id OtherInput(Id reader, Id id) const {
    const std::vector<Id>& inputs = graph_[reader].inputs;
    return inputs.size() == 2 ? inputs[inputs[0] == id ? 1 : 0] : -1;
  }

  bool GoesByChannel(Id id) const {
    return id >= 0 && graph_[id].kind == Kind::kBroadcast && graph_[id].span == kChannelAxis;
  }

  void Advance(Chain& chain, Id reader) {
    taken_.insert(reader);
    chain.end = reader;
    chain.layers.push_back(graph_[reader].layer);
  }

  bool TakeAffineStep(Chain& chain) {
    const Id reader = SoleReader(chain.end);
    if (reader < 0 || !GoesByChannel(OtherInput(reader, chain.end))) return false;
    const Value operand(graph_, graph_[OtherInput(reader, chain.end)].inputs[0]);
    const Node node = graph_[reader];
    if (node.Is(Primitive::kMultiply)) {
      chain.scale = chain.scale ? chain.scale * operand : operand;
      if (chain.shift) chain.shift = chain.shift * operand;
    } else if (node.Is(Primitive::kAdd)) {
      chain.shift = chain.shift ? chain.shift + operand : operand;
    } else if (node.Is(Primitive::kSubtract) && node.inputs[0] == chain.end) {
      chain.shift = chain.shift ? chain.shift - operand : -operand;
    } else {
      return false;
    }
    Advance(chain, reader);
    return true;
  }

  void TakeResidual(Chain& chain) {
    const Id reader = SoleReader(chain.end);
    if (reader < 0 || !graph_[reader].Is(Primitive::kAdd)) return;
    const Id other = OtherInput(reader, chain.end);
    if (graph_[other].kind == Kind::kConstant || graph_[other].kind == Kind::kBroadcast) return;
    chain.residual = other;
    Advance(chain, reader);
  }

  /// The nodes of the longest function of `start`, constants and values for each channel, of which
  /// only the last is read elsewhere.
  std::vector<Id> FindActivation(Id start) const {
    constexpr size_t kMostNodes = 16;
    std::vector<Id> region = {start};
    size_t best = 1;
    std::set<Id> readers(usage_.users[start].begin(), usage_.users[start].end());
    while (!readers.empty() && region.size() < kMostNodes && IsPrivate(region.back())) {
      const Id next = readers.extract(readers.begin()).value();
      const auto is_at_hand = [&](Id input) {
        return std::ranges::count(region, input) > 0 || graph_[input].kind == Kind::kConstant ||
               GoesByChannel(input);
      };
      if (!CanJoin(next) || !std::ranges::all_of(graph_[next].inputs, is_at_hand)) break;
      region.push_back(next);
      if (readers.empty()) best = region.size();
      readers.insert(usage_.users[next].begin(), usage_.users[next].end());
    }
    region.resize(best);
    return region;
  }

  void TakeActivation(Chain& chain) {
    const std::vector<Id> region = FindActivation(chain.end);
    if (region.size() == 1) return;
    const Id start = chain.end;
    Expression expression(graph_, [&](Id id) {
      const bool is_inner = std::ranges::count(region, id) > 0 || GoesByChannel(id);
      return is_inner && id != start ? Expression::Source::kInlined : Expression::Source::kTensor;
    });
    expression.UseByElement(start);
    expression.AddByElement(region.back());
    // An activation reads the element, and at most one value of its channel.
    if (expression.leaves().size() > 2) return;
    chain.activation = expression.formula();
    if (expression.leaves().size() == 2) chain.activation_operand = expression.leaves()[1].id;
    for (size_t i = 1; i < region.size(); ++i) Advance(chain, region[i]);
  }

  /// Returns the node that the product has become.
  Id FuseChain(Id product) {
    graph_.set_layer(graph_[product].layer);
    Chain chain{product};
    while (TakeAffineStep(chain)) continue;
    TakeResidual(chain);
    TakeActivation(chain);
    if (chain.end == product) return product;

    Node fused = graph_[product];
    if (chain.scale) fused.inputs.push_back(chain.scale.id());
    if (chain.shift) fused.inputs.push_back(chain.shift.id());
    if (chain.residual >= 0) fused.inputs.push_back(chain.residual);
    if (chain.activation_operand >= 0) fused.inputs.push_back(chain.activation_operand);
    fused.op = std::make_shared<ProductOp>(
        ProductOf(fused)->settings(),
        ProductEpilogue{static_cast<bool>(chain.scale), static_cast<bool>(chain.shift),
                        chain.residual >= 0, std::move(chain.activation)});
    graph_[chain.end] = std::move(fused);
    result_.layers[chain.end] = std::move(chain.layers);
    return chain.end;
  }

  Graph& graph_;
  const std::vector<Id>& order_;
  const Goal& goal_;
  const Usage usage_;
  /// The nodes that must come just before each fused product.
  std::map<Id, std::vector<Id>> new_nodes_;
  /// The nodes that have joined a product.
  std::set<Id> taken_;
  FusedProducts result_;
};

}  // namespace

FusedProducts FuseEpilogues(Graph& graph, const std::vector<Id>& order, const Goal& goal) {
  return EpilogueFuser(graph, order, goal).Run();
}

}  // namespace caffe::graph
