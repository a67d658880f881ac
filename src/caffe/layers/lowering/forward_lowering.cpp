#include <algorithm>
#include <memory>

#include "caffe/graph/ops/arrays.hpp"
#include "caffe/layers/lowering/layer_calls.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// A layer that runs itself, on its blobs' arrays.
class OpaqueForward final : public graph::Op {
 public:
  explicit OpaqueForward(const LayerCall& call)
      : layer_(call.layer->owner()),
        bottoms_(call.bottoms),
        tops_(call.tops),
        runs_backward_(call.runs_backward) {}

  std::string name() const override { return layer_.type(); }

  void Run(Context& ctx, graph::Operands& /*operands*/) const override {
    Context own = ctx;
    own.backward_follows = ctx.backward_follows && runs_backward_;
    layer_.RunForward(own, bottoms_, tops_);
  }

 private:
  LayerBase& layer_;
  LayerBase::BlobSpan bottoms_;
  LayerBase::BlobSpan tops_;
  bool runs_backward_;
};

enum class Holds { kNothing, kEarlier, kPresent };

/// The data that one or more blobs share.
struct SharedData {
  bool is_kept = false;
  /// The array must hold the last value when these layers are done.
  bool is_output = false;
  bool is_overwritten_later = false;
  /// Layers, or -1.
  int last_write = -1;
  int last_read = -1;
  int last_opaque_read = -1;

  /// The present value, unless only the array has it.
  Value value;
  Holds array = Holds::kNothing;
};

class ForwardLowering {
 public:
  ForwardLowering(LayerCalls calls, const LoweringRules& rules, graph::Graph& graph)
      : calls_(calls), rules_(rules), graph_(graph) {
    for (const LayerCall& call : calls) {
      if (call.layer->is_folded()) continue;
      for (BlobBase* blob : call.bottoms) {
        const bool is_new = !data_.contains(blob->variable().data().identity());
        SharedData& data = Note(*blob);
        if (is_new) data.array = Holds::kPresent;
        data.last_read = call.index;
        if (call.layer->lowered() == nullptr) data.last_opaque_read = call.index;
      }
      for (BlobBase* blob : call.tops) {
        SharedData& data = Note(*blob);
        if (!call.layer->traits().shares_bottom) data.last_write = call.index;
      }
    }
  }

  NodesOfLayers Run() {
    NodesOfLayers nodes;
    for (const LayerCall& call : calls_) {
      if (call.layer->is_folded()) continue;
      graph_.set_layer(call.index);
      if (const LoweredLayer* layer = call.layer->lowered()) {
        nodes[call.index] = Lower(call, *layer);
      } else {
        CallOpaque(call);
      }
      for (BlobBase* blob : call.bottoms) DiscardIfDone(*blob, call.index);
      for (BlobBase* blob : call.tops) DiscardIfDone(*blob, call.index);
    }
    return nodes;
  }

 private:
  SharedData& DataOf(BlobBase& blob) { return data_[blob.variable().data().identity()]; }

  SharedData& Note(BlobBase& blob) {
    const BlobUse use = rules_.use_of(blob);
    SharedData& data = DataOf(blob);
    data.is_kept = data.is_kept || use.keeps_data;
    data.is_output =
        data.is_output || data.is_kept || use.is_read_later || use.backward_reader >= 0;
    data.is_overwritten_later = data.is_overwritten_later || use.is_overwritten_later;
    return data;
  }

  Value Read(BlobBase& blob, int layer) {
    SharedData& data = DataOf(blob);
    Array& array = blob.variable().data();
    if (!data.value) {
      const bool is_overwritten = data.is_overwritten_later || data.last_write >= layer;
      data.value = data.is_kept && !is_overwritten ? LoadInPlace(graph_, array)
                                                   : LoadNow(graph_, array, is_overwritten);
      DiscardIfDone(blob, layer);
    }
    return Reshape(data.value, array.shape());
  }

  void Write(BlobBase& blob, Value value, int layer) {
    SharedData& data = DataOf(blob);
    data.value = rules_.fuses_layers ? value : Materialize(value);
    if (data.array == Holds::kPresent) data.array = Holds::kEarlier;
    if (!data.is_output || data.last_write != layer) return;
    BringToArray(blob);
    graph_[graph_.size() - 1].is_final = data.is_kept && !data.is_overwritten_later;
  }

  void BringToArray(BlobBase& blob) {
    SharedData& data = DataOf(blob);
    if (data.array == Holds::kPresent) return;
    Array& array = blob.variable().data();
    Store(array, Reshape(data.value, array.shape()));
    data.array = Holds::kPresent;
  }

  void DiscardIfDone(BlobBase& blob, int layer) {
    SharedData& data = DataOf(blob);
    const bool is_needed =
        data.is_output || data.last_opaque_read > layer || (!data.value && data.last_read > layer);
    if (data.is_kept || data.array == Holds::kNothing) return;
    if (data.array == Holds::kPresent && is_needed) return;
    Discard(graph_, blob.variable().data());
    data.array = Holds::kNothing;
  }

  LayerNodes Lower(const LayerCall& call, const LoweredLayer& layer) {
    Values bottoms;
    for (BlobBase* blob : call.bottoms) bottoms.push_back(Read(*blob, call.index));

    LayerNodes nodes{graph_.size()};
    // Each bottom gets a gradient of its own, even if two are one value.
    for (Value& bottom : bottoms) {
      bottom = graph_.Add({graph::Kind::kIdentity, bottom.shape(), {bottom.id()}});
      nodes.bottoms.push_back(bottom.id());
    }
    Values params;
    for (int i = 0; i < layer.num_params(); ++i) {
      const bool is_steady = layer.phase() == TEST || !layer.learns(i);
      params.push_back(LoadParameter(graph_, layer.param(i).data(), is_steady));
      nodes.params.push_back(params.back().id());
    }
    const Values tops = layer.Lower(bottoms, params);
    nodes.last = graph_.size();

    for (size_t i = 0; i < tops.size(); ++i) {
      nodes.tops.push_back(tops[i].id());
      if (!layer.traits().shares_bottom) Write(*call.tops[i], tops[i], call.index);
    }
    return nodes;
  }

  void CallOpaque(const LayerCall& call) {
    for (BlobBase* blob : call.bottoms) BringToArray(*blob);
    graph_.Effect(std::make_shared<OpaqueForward>(call));
    for (BlobBase* blob : call.tops) {
      SharedData& data = DataOf(*blob);
      data.value = {};
      data.array = Holds::kPresent;
    }
  }

  LayerCalls calls_;
  const LoweringRules& rules_;
  graph::Graph& graph_;
  std::map<const void*, SharedData> data_;
};

}  // namespace

NodesOfLayers LowerForward(LayerCalls calls, const LoweringRules& rules, graph::Graph& graph) {
  return ForwardLowering(calls, rules, graph).Run();
}

}  // namespace caffe
