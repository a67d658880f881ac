// Uses the installed headers and library in the ways that programs for Caffe do, and fails unless
// the results are right. Its arguments are the fork's plug-in and a net for that.
#include <google/protobuf/text_format.h>

#include "all_headers.hpp"

#if !defined(CAFFE_VERSION) || !defined(USE_LMDB)
#error "the package must give Caffe's definitions"
#endif
#ifdef USE_OPENCV
#include <opencv2/core/core.hpp>
#endif

namespace caffe {

/// Every batch is a 2 and a 5.
template <typename Dtype>
class PairsLayer : public BasePrefetchingDataLayer<Dtype> {
 public:
  explicit PairsLayer(const LayerParameter& param) : BasePrefetchingDataLayer<Dtype>(param) {}
  ~PairsLayer() override { this->StopInternalThread(); }

  void DataLayerSetUp(const vector<Blob<Dtype>*>&, const vector<Blob<Dtype>*>& top) override {
    top[0]->Reshape(1, 2, 1, 1);
    for (int_tp i = 0; i < this->PREFETCH_COUNT; ++i)
      this->prefetch_[i]->data_.ReshapeLike(*top[0]);
  }

 protected:
  void load_batch(Batch<Dtype>* batch) override {
    Dtype* const pair = static_cast<Dtype*>(batch->data_.data()->mutable_cpu_data());
    pair[0] = 2;
    pair[1] = 5;
  }
};
REGISTER_LAYER_CLASS(Pairs);

template <typename Dtype>
class OwnConvolutionLayer : public ConvolutionLayer<Dtype> {
 public:
  using ConvolutionLayer<Dtype>::ConvolutionLayer;
};
REGISTER_LAYER_CLASS(OwnConvolution);

struct TwiceLayer : FormulaLayer {
  explicit TwiceLayer(const LayerParameter&) {}
  Values Formula(const Values& bottom, const Values&) const override { return {2 * bottom[0]}; }
};
REGISTER_FORMULA_LAYER(Twice);

template <typename Dtype>
class UphillSolver : public SGDSolver<Dtype> {
 public:
  explicit UphillSolver(const SolverParameter& param) : SGDSolver<Dtype>(param) {}

 protected:
  void ComputeUpdateValue(int id, Dtype rate) override {
    this->net_->learnable_params()[id]->scale_diff(-rate);
  }
};
REGISTER_SOLVER_CLASS(Uphill);

void Train() {
  SolverParameter settings;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      R"(type: "Uphill" base_lr: 0.5 lr_policy: "fixed" net_param {
         layer { name: "x" type: "Pairs" top: "x" }
         layer { name: "y" type: "OwnConvolution" bottom: "x" top: "y" convolution_param {
                 num_output: 1 kernel_size: 1 bias_term: false weight_filler { value: 3 } } }
         layer { name: "z" type: "Twice" bottom: "y" top: "z" loss_weight: 1 } })",
      &settings));
  const shared_ptr<Solver<float>> solver(SolverRegistry<float>::CreateSolver(settings));
  const SignalHandler signals(SolverAction::STOP, SolverAction::SNAPSHOT);
  solver->SetActionFunction(signals.GetActionFunction());
  solver->Step(1);
  // The weights have gone from 3 and 3 to 5 and 8.
  CHECK_EQ(solver->net()->Forward()[0]->cpu_data()[0], 100);
}

bool IsRefused(const string& prototxt) {
  string file;
  MakeTempFilename(&file);
  std::ofstream(file) << "input: 'x' input_shape { dim: [1, 1, 1, 1] } " << prototxt;
  try {
    Net<float> net(file, TEST);
  } catch (const Error&) {
    return true;
  }
  return false;
}

void RunFork(const string& plugin, const string& model) {
  LoadPlugin(plugin);
  CHECK_EQ(PoolingParameter().pool(), PoolingParameter::MAX);  // Binds a reference to the constant.
  NetParameter definition;
  ReadNetParamsFromTextFileOrDie(model, &definition);
  string copy;
  MakeTempFilename(&copy);
  WriteProtoToTextFile(definition, copy);
  std::stringstream written;
  written << std::ifstream(copy).rdbuf();
  CHECK_EQ(written.str().find('['), string::npos) << written.str();

  Net<float> net(copy, TEST, Caffe::GetDefaultDevice());
  net.input_blobs()[0]->mutable_cpu_data()[0] = 3;
  CHECK_EQ(net.Forward()[0]->cpu_data()[0], (3 * 3 * 10 + 1 + 2) * 0.5);

  const string layer = "layer { name: 'y' bottom: 'x' top: 'y' ";
  CHECK(!IsRefused(layer + "type: 'Interp' loss_param { share: 1 } }"));
  CHECK(IsRefused(layer + "type: 'Interp' unread_param { } }"));
  CHECK(IsRefused(layer + "type: 'SoftmaxWithLoss' bottom: 'x' loss_param { share: 1 } }"));
}

}  // namespace caffe

int main(int argc, char** argv) {
  CHECK_EQ(argc, 3);
  caffe::Train();
  caffe::RunFork(argv[1], argv[2]);
#ifdef USE_OPENCV
  caffe::Datum datum;
  caffe::CVMatToDatum(cv::Mat(2, 3, CV_8UC1, cv::Scalar(7)), &datum);
  CHECK_EQ(datum.data(), std::string(6, 7));
  caffe::CVMatToDatum(cv::Mat(1, 2, CV_32FC2, cv::Scalar(0.5, -1)), &datum);
  CHECK(datum.float_data(1) == 0.5 && datum.float_data(2) == -1);
#endif
}
