#include <algorithm>
#include <memory>

#include "caffe/graph/gradients.hpp"
#include "caffe/graph/ops/arrays.hpp"
#include "caffe/graph/values.hpp"
#include "caffe/layers/lowering/layer_calls.hpp"

namespace caffe {
namespace {

using graph::Value;

class OpaqueBackward final : public graph::Op {
 public:
  OpaqueBackward(const LayerCall& call, bool drops_saved)
      : call_(call), drops_saved_(drops_saved) {}

  std::string name() const override { return call_.layer->settings().type() + " gradient"; }

  void Run(Context& ctx, graph::Operands& /*operands*/) const override {
    call_.layer->owner().RunBackward(ctx, call_.tops, call_.propagate_down, call_.bottoms);
    if (drops_saved_) call_.layer->DropSaved();
  }

 private:
  LayerCall call_;
  bool drops_saved_;
};

/// A blob's gradient so far. It is zero if it is neither a value nor in the array.
struct BlobGradient {
  bool is_kept;
  /// The array must hold the last value when these layers are done.
  bool is_output;
  bool is_in_array;
  /// The layer that writes it last, or -1.
  int last_write = -1;
  Value value = {};
};

class BackwardLowering {
 public:
  BackwardLowering(LayerCalls calls, const LoweringRules& rules, graph::Graph& graph)
      : calls_(calls), rules_(rules), graph_(graph) {
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      for (size_t i = 0; call->runs_backward && i < call->bottoms.size(); ++i) {
        if (call->propagate_down[i]) GradientOf(*call->bottoms[i]).last_write = call->index;
      }
    }
  }

  void Run(const NodesOfLayers& nodes) {
    for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
      if (!call->runs_backward) continue;
      graph_.set_layer(call->index);
      const auto lowered = nodes.find(call->index);
      lowered != nodes.end() ? Derive(*call, lowered->second) : CallOpaque(*call);
    }
  }

 private:
  BlobGradient& GradientOf(BlobBase& blob) {
    const BlobUse use = rules_.use_of(blob);
    const BlobGradient start{
        .is_kept = use.keeps_diff,
        .is_output = use.keeps_diff || use.first_writer < calls_.front().index,
        .is_in_array = use.keeps_diff || use.last_gradient_writer > calls_.back().index};
    return gradients_.try_emplace(&blob, start).first->second;
  }

  /// Called when a layer has taken the gradient of its top.
  void Consume(BlobBase& blob, int layer) {
    BlobGradient& gradient = GradientOf(blob);
    // A layer that works in place and passes nothing on leaves its top's gradient to the one
    // before.
    const bool goes_on = rules_.use_of(blob).first_writer < layer && gradient.last_write != layer;
    if (gradient.is_kept || !gradient.is_in_array || goes_on) return;
    Discard(graph_, blob.variable().diff());
    gradient.is_in_array = false;
  }

  Value Read(BlobBase& blob) {
    BlobGradient& gradient = GradientOf(blob);
    if (!gradient.value && gradient.is_in_array) {
      gradient.value = LoadNow(graph_, blob.variable().diff(), gradient.last_write >= 0);
    }
    return gradient.value;
  }

  void Write(BlobBase& blob, Value value, int layer) {
    BlobGradient& gradient = GradientOf(blob);
    if (gradient.is_in_array && !gradient.is_kept) Discard(graph_, blob.variable().diff());
    gradient.value = value && !rules_.fuses_layers ? Materialize(value) : value;
    gradient.is_in_array = false;
    if (gradient.is_output && gradient.last_write == layer) BringToArray(blob);
  }

  void BringToArray(BlobBase& blob) {
    BlobGradient& gradient = GradientOf(blob);
    if (gradient.is_in_array) return;
    Array& diff = blob.variable().diff();
    gradient.value ? Store(diff, Reshape(gradient.value, diff.shape())) : StoreZeros(graph_, diff);
    gradient.is_in_array = true;
  }

  void Derive(const LayerCall& call, const LayerNodes& nodes) {
    graph::GradientTerms seeds;
    for (size_t i = 0; i < nodes.tops.size(); ++i) {
      Value gradient = Read(*call.tops[i]);
      if (gradient && nodes.tops.size() > 1 && !rules_.fuses_gradient_sums) {
        gradient = Materialize(gradient);
      }
      if (gradient) seeds[nodes.tops[i]].push_back(Reshape(gradient, ShapeOf(nodes.tops[i])));
      Consume(*call.tops[i], call.index);
    }
    std::vector<graph::Id> wanted;
    for (size_t i = 0; i < nodes.bottoms.size(); ++i) {
      if (call.propagate_down[i]) wanted.push_back(nodes.bottoms[i]);
    }
    const BuiltinLayer& layer = *call.layer;
    const int learning = std::min(static_cast<int>(nodes.params.size()),
                                  layer.traits().first_param_without_gradient);
    for (int i = 0; i < learning; ++i) {
      if (rules_.all_parameters_learn || layer.learns(i)) wanted.push_back(nodes.params[i]);
    }

    graph::GradientTerms terms = Differentiate(graph_, nodes.first, nodes.last, seeds, wanted);
    for (int i = 0; i < learning; ++i) {
      if (std::ranges::count(wanted, nodes.params[i]) == 0) continue;
      for (const Value& term : terms[nodes.params[i]]) Accumulate(layer.param(i).diff(), 1, term);
    }
    for (size_t i = 0; i < nodes.bottoms.size(); ++i) {
      if (!call.propagate_down[i]) continue;
      Write(*call.bottoms[i], SumOfTerms(terms[nodes.bottoms[i]]), call.index);
    }
  }

  Shape ShapeOf(graph::Id id) const { return graph_[id].shape; }

  void CallOpaque(const LayerCall& call) {
    for (BlobBase* blob : call.tops) BringToArray(*blob);
    graph_.Effect(std::make_shared<OpaqueBackward>(call, rules_.frees));
    for (size_t i = 0; i < call.bottoms.size(); ++i) {
      if (!call.propagate_down[i]) continue;
      BlobGradient& gradient = GradientOf(*call.bottoms[i]);
      gradient.value = {};
      gradient.is_in_array = true;
    }
    for (BlobBase* blob : call.tops) {
      if (std::ranges::count(call.bottoms, blob) == 0) Consume(*blob, call.index);
    }
    for (const LayerBase::BlobSpan blobs : {call.bottoms, call.tops}) {
      for (BlobBase* blob : blobs) {
        const BlobUse use = rules_.use_of(*blob);
        if (rules_.frees && !use.keeps_data && use.backward_reader == call.index) {
          Discard(graph_, blob->variable().data());
        }
      }
    }
  }

  LayerCalls calls_;
  const LoweringRules& rules_;
  graph::Graph& graph_;
  std::map<const BlobBase*, BlobGradient> gradients_;
};

}  // namespace

void LowerBackward(LayerCalls calls, const NodesOfLayers& nodes, const LoweringRules& rules,
                   graph::Graph& graph) {
  BackwardLowering(calls, rules, graph).Run(nodes);
}

}  // namespace caffe
