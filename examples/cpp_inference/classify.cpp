// Prints the classes to which a trained net gives an image the highest scores:
//
//     classify -model deploy.prototxt -weights net.caffemodel -gpu 0 cat.jpg
//
// It uses nothing but Caffe's own API.
#include <algorithm>
#include <caffe/caffe.hpp>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

DEFINE_string(model, "",
              "The net's prototxt, with one image as its input and scores as its output");
DEFINE_string(weights, "", "The trained .caffemodel");
DEFINE_int32(gpu, -1, "The OpenCL device to run on; the CPU by default");
DEFINE_double(mean, 0, "What to subtract from each pixel");
DEFINE_double(scale, 1, "What to multiply each pixel by after that");
DEFINE_uint32(top, 5, "How many classes to print");

namespace {

/// Makes `input` a batch of one: the image, resized to fit, as planes in BGR order or in grey.
void LoadImage(const std::string& path, caffe::Blob<float>& input) {
  const bool is_color = input.channels() == 3;
  caffe::Datum image;
  CHECK(caffe::ReadImageToDatum(path, 0, input.height(), input.width(), is_color, &image))
      << "cannot read the image " << path;
  CHECK_EQ(image.channels(), input.channels()) << "the net must take colour or grey images";

  input.Reshape(1, image.channels(), image.height(), image.width());
  std::transform(
      image.data().begin(), image.data().end(), input.mutable_cpu_data(),
      [](unsigned char pixel) { return static_cast<float>((pixel - FLAGS_mean) * FLAGS_scale); });
}

void PrintBestClasses(const caffe::Blob<float>& output) {
  const float* scores = output.cpu_data();
  std::vector<int> classes(output.count());
  std::iota(classes.begin(), classes.end(), 0);
  std::stable_sort(classes.begin(), classes.end(),
                   [=](int a, int b) { return scores[a] > scores[b]; });
  classes.resize(std::min<size_t>(classes.size(), FLAGS_top));
  for (const int best : classes) std::cout << "class " << best << ": " << scores[best] << '\n';
}

void Classify(const std::string& image_path) {
  if (FLAGS_gpu >= 0) {
    caffe::Caffe::SetDevice(FLAGS_gpu);
    caffe::Caffe::set_mode(caffe::Caffe::GPU);
  }
  caffe::Net<float> net(FLAGS_model, caffe::TEST);
  net.CopyTrainedLayersFrom(FLAGS_weights);
  CHECK_EQ(net.num_inputs(), 1) << "the net must have one input";

  LoadImage(image_path, *net.input_blobs()[0]);
  PrintBestClasses(*net.Forward()[0]);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    gflags::SetUsageMessage("-model PROTOTXT -weights CAFFEMODEL [-gpu N] IMAGE");
    caffe::GlobalInit(&argc, &argv);
    if (argc != 2 || FLAGS_model.empty() || FLAGS_weights.empty()) {
      std::cerr << "usage: classify " << gflags::ProgramUsage() << '\n';
      return 2;
    }
    Classify(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "classify: " << error.what() << '\n';
    return 1;
  }
}
