#include "caffe/layers/recurrent_layer.hpp"

#include <array>
#include <boost/make_shared.hpp>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

constexpr std::array kSequenceInputs = {"x", "cont", "x_static"};

void CheckStepsAndStreams(const BlobBase& x, const BlobBase& cont) {
  if (x.num_axes() >= 2 && cont.shape() == vector<int>{x.shape(0), x.shape(1)}) return;
  throw ConfigError("x ({}) must be steps x streams x ..., and cont ({}) steps x streams",
                    x.shape_string(), cont.shape_string());
}

void AddSequenceInput(const string& name, const vector<int>& shape, NetParameter& net) {
  LayerParameter& layer = *net.add_layer();
  layer.set_name(name + "/input");
  layer.set_type("Input");
  layer.add_top(name);
  layer.mutable_input_param()->add_shape()->mutable_dim()->Add(shape.begin(), shape.end());
}

/// Gives each blob a twin that is an output of the net, and returns the twins' names. A gradient
/// that is put there adds to that from the blob's other readers.
vector<string> AddOutlets(vector<string> blobs, const string& suffix, NetParameter& net) {
  for (string& blob : blobs) {
    LayerParameter& layer = *net.add_layer();
    layer.set_type("Split");
    layer.add_bottom(blob);
    blob += suffix;
    layer.set_name(blob);
    layer.add_top(blob);
  }
  return blobs;
}

template <typename Dtype>
vector<Blob<Dtype>*> UnrolledBlobs(const Net<Dtype>& net, const vector<string>& names) {
  vector<Blob<Dtype>*> blobs;
  blobs.reserve(names.size());
  for (const string& name : names) {
    if (!net.has_blob(name)) throw ConfigError("the unrolled net has no blob \"{}\"", name);
    blobs.push_back(net.blob_by_name(name).get());
  }
  return blobs;
}

/// The net around the layer may have given the first step's parameters other memory.
template <typename Dtype>
void ShareParamsAmongSteps(const Net<Dtype>& net) {
  for (size_t i = 0; i < net.params().size(); ++i) {
    const int owner = net.param_owners()[i];
    if (owner < 0) continue;
    net.params()[i]->ShareData(*net.params()[owner]);
    net.params()[i]->ShareDiff(*net.params()[owner]);
  }
}

}  // namespace

template <typename Dtype>
void RecurrentLayer<Dtype>::LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                                       const vector<Blob<Dtype>*>& /*top*/) {
  CheckStepsAndStreams(*bottom[0], *bottom[1]);
  T_ = bottom[0]->shape(0);
  N_ = bottom[0]->shape(1);
  expose_hidden_ = this->layer_param_.recurrent_param().expose_hidden();
  static_input_ = std::ssize(bottom) > 2 + ExposedStates();

  NetParameter steps;
  steps.set_force_backward(true);
  const vector<string> inputs(kSequenceInputs.begin(),
                              kSequenceInputs.end() - (static_input_ ? 0 : 1));
  for (size_t i = 0; i < inputs.size(); ++i) AddSequenceInput(inputs[i], bottom[i]->shape(), steps);
  FillUnrolledNet(&steps);
  const auto outputs = AddOutlets(NamesFrom(&RecurrentLayer::OutputBlobNames), "/top", steps);
  const auto states =
      AddOutlets(NamesFrom(&RecurrentLayer::RecurrentOutputBlobNames), "/state", steps);
  unrolled_net_ = boost::make_shared<Net<Dtype>>(steps);

  const Net<Dtype>& net = *unrolled_net_;
  const vector<Blob<Dtype>*> input_blobs = UnrolledBlobs(net, inputs);
  x_input_blob_ = input_blobs[0];
  cont_input_blob_ = input_blobs[1];
  x_static_input_blob_ = static_input_ ? input_blobs[2] : nullptr;
  recur_input_blobs_ = UnrolledBlobs(net, NamesFrom(&RecurrentLayer::RecurrentInputBlobNames));
  recur_output_blobs_ = UnrolledBlobs(net, states);
  output_blobs_ = UnrolledBlobs(net, outputs);
  CHECK_EQ(recur_input_blobs_.size(), recur_output_blobs_.size())
      << "the state must have as many blobs after the steps as before them";

  this->blobs_.clear();
  for (size_t i = 0; i < net.params().size(); ++i) {
    if (net.param_owners()[i] < 0) this->blobs_.push_back(net.params()[i]);
  }
  this->param_propagate_down_.assign(this->blobs_.size(), true);
}

template <typename Dtype>
void RecurrentLayer<Dtype>::Reshape(const vector<Blob<Dtype>*>& bottom,
                                    const vector<Blob<Dtype>*>& top) {
  CheckStepsAndStreams(*bottom[0], *bottom[1]);
  if (bottom[0]->shape(0) != T_) {
    throw ConfigError("x has {} steps, but the layer was unrolled for {}", bottom[0]->shape(0), T_);
  }
  N_ = bottom[0]->shape(1);
  x_input_blob_->ReshapeLike(*bottom[0]);
  cont_input_blob_->ReshapeLike(*bottom[1]);
  if (static_input_) x_static_input_blob_->ReshapeLike(*bottom[2]);
  vector<BlobShape> states;
  RecurrentInputShapes(&states);
  CHECK_EQ(states.size(), recur_input_blobs_.size()) << "each blob of the state needs a shape";
  for (size_t i = 0; i < states.size(); ++i) recur_input_blobs_[i]->Reshape(states[i]);

  const vector<Blob<Dtype>*> inner_bottoms = InnerBottoms();
  for (size_t i = 0; i < bottom.size(); ++i) {
    if (bottom[i]->shape() == inner_bottoms[i]->shape()) continue;
    throw ConfigError("bottom {} is {}, but that blob of the state is {}", i,
                      bottom[i]->shape_string(), inner_bottoms[i]->shape_string());
  }
  unrolled_net_->Reshape();
  const vector<Blob<Dtype>*> inner_tops = InnerTops();
  for (size_t i = 0; i < top.size(); ++i) top[i]->ReshapeLike(*inner_tops[i]);
}

template <typename Dtype>
void RecurrentLayer<Dtype>::Reset() {
  for (Blob<Dtype>* state : recur_output_blobs_) {
    caffe_set(state->count(), Dtype{0}, state->mutable_cpu_data());
  }
}

template <typename Dtype>
int RecurrentLayer<Dtype>::ExactNumTopBlobs() const {
  return static_cast<int>(NamesFrom(&RecurrentLayer::OutputBlobNames).size()) + ExposedStates();
}

template <typename Dtype>
void RecurrentLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& bottom,
                                        const vector<Blob<Dtype>*>& top) {
  ShareParamsAmongSteps(*unrolled_net_);
  for (size_t i = 0; i < recur_input_blobs_.size(); ++i) {
    recur_input_blobs_[i]->CopyFrom(*recur_output_blobs_[i]);
  }
  const vector<Blob<Dtype>*> inner_bottoms = InnerBottoms();
  for (size_t i = 0; i < bottom.size(); ++i) inner_bottoms[i]->CopyFrom(*bottom[i]);
  unrolled_net_->Forward();
  const vector<Blob<Dtype>*> inner_tops = InnerTops();
  for (size_t i = 0; i < top.size(); ++i) top[i]->CopyFrom(*inner_tops[i]);
}

template <typename Dtype>
void RecurrentLayer<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>& top,
                                         const vector<bool>& propagate_down,
                                         const vector<Blob<Dtype>*>& bottom) {
  if (propagate_down[1]) throw ConfigError("the second bottom, cont, has no gradient");
  for (size_t i = 0; i < output_blobs_.size(); ++i) {
    output_blobs_[i]->CopyFrom(*top[i], /*copy_diff=*/true);
  }
  unrolled_net_->Backward();
  for (Blob<Dtype>* state : recur_input_blobs_) {
    caffe_set(state->count(), Dtype{0}, state->mutable_cpu_diff());
  }
  const vector<Blob<Dtype>*> inner_bottoms = InnerBottoms();
  for (size_t i = 0; i < bottom.size(); ++i) {
    if (propagate_down[i]) bottom[i]->CopyFrom(*inner_bottoms[i], /*copy_diff=*/true);
  }
}

template <typename Dtype>
vector<string> RecurrentLayer<Dtype>::NamesFrom(Namer namer) const {
  vector<string> names;
  (this->*namer)(&names);
  return names;
}

template <typename Dtype>
int RecurrentLayer<Dtype>::ExposedStates() const {
  if (!this->layer_param_.recurrent_param().expose_hidden()) return 0;
  return static_cast<int>(NamesFrom(&RecurrentLayer::RecurrentInputBlobNames).size());
}

template <typename Dtype>
vector<Blob<Dtype>*> RecurrentLayer<Dtype>::InnerBottoms() const {
  vector<Blob<Dtype>*> blobs = {x_input_blob_, cont_input_blob_};
  if (static_input_) blobs.push_back(x_static_input_blob_);
  if (expose_hidden_)
    blobs.insert(blobs.end(), recur_input_blobs_.begin(), recur_input_blobs_.end());
  return blobs;
}

template <typename Dtype>
vector<Blob<Dtype>*> RecurrentLayer<Dtype>::InnerTops() const {
  vector<Blob<Dtype>*> blobs = output_blobs_;
  if (expose_hidden_)
    blobs.insert(blobs.end(), recur_output_blobs_.begin(), recur_output_blobs_.end());
  return blobs;
}

INSTANTIATE_CLASS(RecurrentLayer);

}  // namespace caffe
