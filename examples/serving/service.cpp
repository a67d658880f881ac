// Answers requests on several threads, in batches, with one copy of the weights:
//
//     service -model deploy.prototxt -weights net.caffemodel <samples.txt
//
// Each line of the input holds the numbers of one sample, and gets a line with the net's output.
#include <caffe/caffe.hpp>
#include <condition_variable>
#include <deque>
#include <future>
#include <iostream>
#include <iterator>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

DEFINE_string(model, "", "A prototxt or an ONNX file");
DEFINE_string(weights, "", "The trained weights, for a prototxt");
DEFINE_int32(workers, 2, "How many batches may run at once");
DEFINE_int32(batch, 8, "The most samples in a batch");
DEFINE_int32(gpu, -1, "The OpenCL device to run on; the CPU by default");

namespace {

using Floats = std::vector<float>;
using Net = caffe::Net<float>;

/// Serves a net with one input, whose first output has a row for each sample.
class Service {
 public:
  Service(const std::string& model, const std::string& weights, int workers, int most_samples)
      : most_samples_(most_samples) {
    Net owner(model, caffe::TEST);
    if (!weights.empty()) owner.CopyTrainedLayersFrom(weights);
    CHECK_EQ(owner.num_inputs(), 1) << "the net must have one input";
    input_ = owner.blob_names()[owner.input_blob_indices()[0]];
    shape_ = owner.input_blobs()[0]->shape();
    sample_size_ = owner.input_blobs()[0]->count(1);
    for (int worker = 0; worker < workers; ++worker) {
      auto net = std::make_unique<Net>(model, caffe::TEST);
      net->ShareTrainedLayersWith(&owner);
      // The warm-up: each shape's first pass is slow.
      for (int size = 1; size <= most_samples; ++size) net->Run({{input_, Zeros(size)}});
      workers_.emplace_back([this, net = std::move(net)](const std::stop_token& stop) {
        for (Batch batch; !(batch = NextBatch(stop)).empty();) Answer(*net, batch);
      });
    }
  }

  /// From any thread. A sample of the wrong size is refused here, before it joins a batch.
  std::future<Floats> Submit(Floats sample) {
    CHECK_EQ(std::ssize(sample), sample_size_) << "a sample has the wrong number of values";
    const std::scoped_lock lock(mutex_);
    arrived_.notify_one();
    return requests_.emplace_back(Request{std::move(sample)}).answer.get_future();
  }

 private:
  struct Request {
    Floats sample;
    std::promise<Floats> answer;
  };
  using Batch = std::vector<Request>;

  caffe::HostArray Zeros(int samples) const {
    std::vector<int> shape = shape_;
    shape[0] = samples;
    return caffe::HostArray(caffe::ElementType::kReal, shape);
  }

  /// Waits for one request, and takes along those that are waiting already. Empty after a stop.
  Batch NextBatch(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, stop, [this] { return !requests_.empty(); });
    Batch batch;
    for (; !requests_.empty() && std::ssize(batch) < most_samples_; requests_.pop_front()) {
      batch.push_back(std::move(requests_.front()));
    }
    return batch;
  }

  void Answer(Net& net, Batch& batch) const {
    try {
      caffe::HostArray samples = Zeros(static_cast<int>(batch.size()));
      auto* next = samples.data<float>();
      for (const Request& request : batch) next = std::ranges::copy(request.sample, next).out;
      const caffe::HostArray rows = net.Run({{input_, samples}}).begin()->second;
      const auto length = rows.count() / std::ssize(batch);
      const auto* row = rows.data<float>();
      for (Request& request : batch) {
        request.answer.set_value({row, row + length});
        row += length;
      }
    } catch (const caffe::Error&) {
      for (Request& request : batch) request.answer.set_exception(std::current_exception());
    }
  }

  int most_samples_;
  std::string input_;
  std::vector<int> shape_;
  int sample_size_ = 0;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Request> requests_;
  /// Last, so that they end before what they use.
  std::vector<std::jthread> workers_;
};

void Serve() {
  CHECK(FLAGS_workers > 0 && FLAGS_batch > 0) << "-workers and -batch must be at least 1";
  caffe::Caffe::set_threads(1);
  if (FLAGS_gpu >= 0) {
    caffe::Caffe::SetDevice(FLAGS_gpu);
    caffe::Caffe::set_mode(caffe::Caffe::GPU);
  }
  Service service(FLAGS_model, FLAGS_weights, FLAGS_workers, FLAGS_batch);
  std::vector<std::future<Floats>> answers;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream numbers(line);
    answers.push_back(service.Submit(Floats(std::istream_iterator<float>(numbers), {})));
  }
  for (std::future<Floats>& answer : answers) {
    std::ranges::copy(answer.get(), std::ostream_iterator<float>(std::cout, " "));
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    gflags::SetUsageMessage("-model MODEL [-weights WEIGHTS] [-gpu N] <SAMPLES");
    caffe::GlobalInit(&argc, &argv);
    Serve();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "service: " << error.what() << '\n';
    return 1;
  }
}
