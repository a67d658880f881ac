#include "caffe/net.hpp"

#include <boost/make_shared.hpp>

#include "caffe/base/error.hpp"
#include "caffe/core/fork.hpp"
#include "caffe/layers/builtin_adapter.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/state_filter.hpp"
#include "caffe/net/trained_weights.hpp"
#include "caffe/onnx/import.hpp"

namespace caffe {
namespace {

template <typename Dtype>
constexpr NetParts kNetParts = {
    .make_layer = [](const LayerParameter& settings) -> shared_ptr<LayerBase> {
      return LayerRegistry<Dtype>::CreateLayer(settings);
    },
    .make_blob = []() -> shared_ptr<BlobBase> { return boost::make_shared<Blob<Dtype>>(); },
    .is_builtin = MakesBuiltinLayer<Dtype>};

NetParameter ReadNetInState(const string& path, Phase phase, int level,
                            const vector<string>* stages) {
  NetParameter definition = onnx::ReadNetOrModel(path);
  NetState& state = *definition.mutable_state();
  state.set_phase(phase);
  state.set_level(level);
  if (stages != nullptr) state.mutable_stage()->Add(stages->begin(), stages->end());
  return definition;
}

const Node& NodeAt(const NetGraph& graph, int layer) {
  if (!graph.all_layers().Contains(layer)) {
    throw ConfigError("there is no layer {}: the net has {}.", layer, graph.num_layers());
  }
  return graph.nodes[layer];
}

template <typename T>
shared_ptr<T> FindByName(const map<string, int>& index, const vector<shared_ptr<T>>& items,
                         const char* kind, const string& name) {
  const auto found = index.find(name);
  if (found != index.end()) return items[found->second];
  LOG(WARNING) << "Unknown " << kind << " name " << name;
  return nullptr;
}

}  // namespace

template <typename Dtype>
Net<Dtype>::Net(const NetParameter& param) : Net(param, string()) {}

template <typename Dtype>
Net<Dtype>::Net(const string& param_file, Phase phase, int level, const vector<string>* stages)
    : Net(ReadNetInState(param_file, phase, level, stages), param_file) {}

template <typename Dtype>
Net<Dtype>::Net(const NetParameter& param, const string& source)
    : impl_(std::make_unique<NetImpl>(param, kNetParts<Dtype>, source)) {
  const NetGraph& graph = impl_->graph();
  for (const auto& blob : graph.blobs) {
    blobs_.push_back(boost::static_pointer_cast<Blob<Dtype>>(blob));
  }
  const auto blobs_at = [&](const vector<int>& ids) {
    vector<Blob<Dtype>*> blobs;
    blobs.reserve(ids.size());
    for (const int id : ids) blobs.push_back(blobs_[id].get());
    return blobs;
  };
  for (const Node& node : graph.nodes) {
    layers_.push_back(boost::static_pointer_cast<Layer<Dtype>>(node.layer));
    bottom_vecs_.push_back(blobs_at(node.bottom_ids));
    top_vecs_.push_back(blobs_at(node.top_ids));
    params_.insert(params_.end(), layers_.back()->blobs().begin(), layers_.back()->blobs().end());
  }
  for (size_t i = 0; i < params_.size(); ++i) {
    if (graph.params.owners[i] < 0) learnable_params_.push_back(params_[i].get());
  }
  input_blobs_ = blobs_at(graph.inputs);
  output_blobs_ = blobs_at(graph.outputs);
  blob_loss_weights_.assign(graph.blob_loss_weights.begin(), graph.blob_loss_weights.end());
}

template <typename Dtype>
Net<Dtype>::~Net() = default;

template <typename Dtype>
map<string, HostArray> Net<Dtype>::Run(const map<string, HostArray>& inputs) {
  const ForkDelay at_work;
  return impl_->Run(Context::Current(DataTypeOf<Dtype>()), ViewsOf(inputs));
}

template <typename Dtype>
const vector<Blob<Dtype>*>& Net<Dtype>::Forward(Dtype* loss) {
  const ForkDelay at_work;
  Context ctx = Context::Current(DataTypeOf<Dtype>());
  impl_->Forward(ctx);
  if (loss != nullptr) *loss = static_cast<Dtype>(impl_->Loss());
  return output_blobs_;
}

template <typename Dtype>
const vector<Blob<Dtype>*>& Net<Dtype>::Forward(const vector<Blob<Dtype>*>& bottom, Dtype* loss) {
  if (bottom.size() > input_blobs_.size()) {
    throw ConfigError("Forward was given {} blobs, but the net has {} inputs.", bottom.size(),
                      input_blobs_.size());
  }
  for (size_t i = 0; i < bottom.size(); ++i) input_blobs_[i]->CopyFrom(*bottom[i]);
  return Forward(loss);
}

template <typename Dtype>
Dtype Net<Dtype>::ForwardFromTo(int start, int end) {
  const ForkDelay at_work;
  Context ctx = Context::Current(DataTypeOf<Dtype>());
  impl_->Forward(ctx, {start, end});
  return static_cast<Dtype>(impl_->Loss({start, end}));
}

template <typename Dtype>
Dtype Net<Dtype>::ForwardFrom(int start) {
  return ForwardFromTo(start, impl_->all_layers().last);
}

template <typename Dtype>
void Net<Dtype>::Backward() {
  BackwardTo(0);
}

template <typename Dtype>
void Net<Dtype>::BackwardFromTo(int start, int end) {
  const ForkDelay at_work;
  Context ctx = Context::Current(DataTypeOf<Dtype>());
  impl_->Backward(ctx, {end, start});
}

template <typename Dtype>
void Net<Dtype>::BackwardTo(int end) {
  BackwardFromTo(impl_->all_layers().last, end);
}

template <typename Dtype>
Dtype Net<Dtype>::ForwardBackward() {
  Forward();
  Backward();
  return static_cast<Dtype>(impl_->Loss());
}

template <typename Dtype>
void Net<Dtype>::Update() {
  for (Blob<Dtype>* param : learnable_params_) param->Update();
}

template <typename Dtype>
void Net<Dtype>::FilterNet(const NetParameter& param, NetParameter* filtered) {
  *filtered = param;
  FilterLayers(*filtered);
}

template <typename Dtype>
bool Net<Dtype>::StateMeetsRule(const NetState& state, const NetStateRule& rule,
                                const string& /*layer_name*/) {
  return MeetsRule(state, rule);
}

template <typename Dtype>
void Net<Dtype>::Reshape() {
  impl_->Reshape();
}

template <typename Dtype>
void Net<Dtype>::ClearParamDiffs() {
  impl_->ClearParamDiffs();
}

template <typename Dtype>
void Net<Dtype>::KeepOnly(const vector<string>& blob_names) {
  impl_->KeepOnly(blob_names);
}

template <typename Dtype>
void Net<Dtype>::KeepAll() {
  impl_->KeepAll();
}

template <typename Dtype>
void Net<Dtype>::ShareTrainedLayersWith(const Net* other) {
  ShareWeights(other->impl_->graph(), impl_->graph());
}

template <typename Dtype>
void Net<Dtype>::CopyTrainedLayersFrom(const NetParameter& param) {
  LoadWeights(param, impl_->graph());
}

template <typename Dtype>
void Net<Dtype>::CopyTrainedLayersFrom(const string& trained_filename) {
  LoadWeightsFiles({trained_filename}, impl_->graph(), Unfilled::kWarn);
}

template <typename Dtype>
void Net<Dtype>::ToProto(NetParameter* param, bool write_diff) const {
  *param = SaveWeights(impl_->graph(), write_diff);
}

template <typename Dtype>
void Net<Dtype>::ToHDF5(const string& filename, bool write_diff) const {
  SaveWeightsHdf5(impl_->graph(), write_diff, filename);
}

template <typename Dtype>
const string& Net<Dtype>::name() const {
  return impl_->graph().name;
}

template <typename Dtype>
Phase Net<Dtype>::phase() const {
  return impl_->graph().phase;
}

template <typename Dtype>
const vector<string>& Net<Dtype>::layer_names() const {
  return impl_->graph().layer_names;
}

template <typename Dtype>
const vector<string>& Net<Dtype>::blob_names() const {
  return impl_->graph().blob_names;
}

template <typename Dtype>
const vector<int>& Net<Dtype>::top_ids(int layer) const {
  return NodeAt(impl_->graph(), layer).top_ids;
}

template <typename Dtype>
const vector<int>& Net<Dtype>::bottom_ids(int layer) const {
  return NodeAt(impl_->graph(), layer).bottom_ids;
}

template <typename Dtype>
const vector<vector<bool>>& Net<Dtype>::bottom_need_backward() const {
  return impl_->graph().bottom_need_backward;
}

template <typename Dtype>
const vector<bool>& Net<Dtype>::layer_need_backward() const {
  return impl_->graph().layer_need_backward;
}

template <typename Dtype>
const vector<float>& Net<Dtype>::params_lr() const {
  return impl_->graph().params.lr_mult;
}

template <typename Dtype>
const vector<bool>& Net<Dtype>::has_params_lr() const {
  return impl_->graph().params.has_lr_mult;
}

template <typename Dtype>
const vector<float>& Net<Dtype>::params_weight_decay() const {
  return impl_->graph().params.decay_mult;
}

template <typename Dtype>
const vector<bool>& Net<Dtype>::has_params_decay() const {
  return impl_->graph().params.has_decay_mult;
}

template <typename Dtype>
const map<string, int>& Net<Dtype>::param_names_index() const {
  return impl_->graph().params.by_name;
}

template <typename Dtype>
const vector<int>& Net<Dtype>::param_owners() const {
  return impl_->graph().params.owners;
}

template <typename Dtype>
const vector<string>& Net<Dtype>::param_display_names() const {
  return impl_->graph().params.display_names;
}

template <typename Dtype>
const vector<int>& Net<Dtype>::input_blob_indices() const {
  return impl_->graph().inputs;
}

template <typename Dtype>
const vector<int>& Net<Dtype>::output_blob_indices() const {
  return impl_->graph().outputs;
}

template <typename Dtype>
bool Net<Dtype>::has_blob(const string& blob_name) const {
  return impl_->graph().blob_index.contains(blob_name);
}

template <typename Dtype>
bool Net<Dtype>::has_layer(const string& layer_name) const {
  return impl_->graph().layer_index.contains(layer_name);
}

template <typename Dtype>
shared_ptr<Blob<Dtype>> Net<Dtype>::blob_by_name(const string& blob_name) const {
  return FindByName(impl_->graph().blob_index, blobs_, "blob", blob_name);
}

template <typename Dtype>
shared_ptr<Layer<Dtype>> Net<Dtype>::layer_by_name(const string& layer_name) const {
  return FindByName(impl_->graph().layer_index, layers_, "layer", layer_name);
}

template <typename Dtype>
void Net<Dtype>::set_debug_info(bool value) {
  impl_->set_debug_info(value);
}

template <typename Dtype>
void Net<Dtype>::add_before_forward(Callback* callback) {
  impl_->AddCallback(Moment::kBeforeForward, [callback](int layer) { callback->run(layer); });
}

template <typename Dtype>
void Net<Dtype>::add_after_forward(Callback* callback) {
  impl_->AddCallback(Moment::kAfterForward, [callback](int layer) { callback->run(layer); });
}

template <typename Dtype>
void Net<Dtype>::add_before_backward(Callback* callback) {
  impl_->AddCallback(Moment::kBeforeBackward, [callback](int layer) { callback->run(layer); });
}

template <typename Dtype>
void Net<Dtype>::add_after_backward(Callback* callback) {
  impl_->AddCallback(Moment::kAfterBackward, [callback](int layer) { callback->run(layer); });
}

INSTANTIATE_CLASS(Net);

}  // namespace caffe
