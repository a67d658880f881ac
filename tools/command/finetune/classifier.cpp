// Fine-tuning a classifier on a folder for each class.
#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/model/preprocessing.hpp"
#include "setup.hpp"

namespace caffe::tools {
namespace {

constexpr float kLabelSmoothing = 0.1F;
constexpr float kLeastCropArea = 0.4F;
constexpr float kCropAspectChange = 0.75F;

/// The subfolder that is named for `phase`, if there is one.
std::string SplitFolderOf(const std::string& folder, Phase phase) {
  std::error_code absent;
  std::string found;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (entry.is_directory() && NamesSplit(entry.path().filename(), phase)) {
      found = std::max(found, entry.path().string());
    }
  }
  return found;
}

/// A set that comes divided has its classes one level down. A class of trains has pictures there.
FinetuneData IntoSplitFolders(FinetuneData data) {
  const std::string training = SplitFolderOf(data.folder, TRAIN);
  if (training.empty()) return data;
  const auto is_loose = [&](const std::string& picture) {
    return std::filesystem::path(picture).parent_path() == training;
  };
  if (std::ranges::any_of(io::ListPictures(training), is_loose)) return data;
  if (data.validation_folder.empty()) data.validation_folder = SplitFolderOf(data.folder, TEST);
  data.folder = training;
  return data;
}

LayerParameter FolderLayer(const std::string& folder, float share, const FinetuneSetup& setup,
                           bool is_colour) {
  LayerParameter layer;
  layer.set_type("ImageData");
  ImageDataParameter& files = *layer.mutable_image_data_param();
  files.set_source(folder);
  if (share > 0) files.set_validation_share(share);
  if (!is_colour) files.set_is_color(false);
  files.mutable_class_name()->Assign(setup.classes.begin(), setup.classes.end());
  return layer;
}

void SetUpFolders(const FinetuneData& data, const Shape& input, FinetuneSetup& setup) {
  constexpr int kCacheMiB = 1024;
  const io::ClassFolders found = io::ListClasses(data.folder);
  if (found.names.size() < 2) {
    throw FileError("{}: needs a folder of pictures for each of two or more classes", data.folder);
  }
  setup.classes = found.names;
  const bool holds_back = data.validation_folder.empty();
  const float share = holds_back ? data.share : 0;
  const std::string& validation = holds_back ? data.folder : data.validation_folder;
  setup.training_pictures = std::ssize(io::ShareOf(TRAIN, share, found.pictures));
  setup.validation_pictures = holds_back ? io::ShareOf(TEST, share, found.pictures)
                                         : io::ListClasses(validation, found.names).pictures;

  setup.validation_data = FolderLayer(validation, share, setup, input[1] == 3);
  *setup.validation_data.mutable_transform_param() = AsTransformation(data.preprocessing);
  setup.training_data = FolderLayer(data.folder, share, setup, input[1] == 3);
  setup.training_data.mutable_image_data_param()->set_shuffle(true);
  setup.training_data.mutable_image_data_param()->set_cache_mb(kCacheMiB);
  TransformationParameter& transform = *setup.training_data.mutable_transform_param();
  transform = ColoursOf(data.preprocessing.transform_param());
  SetCrop(input, transform);
  transform.mutable_random_aspect_ratio_param()->set_min_area_ratio(kLeastCropArea);
  transform.mutable_random_aspect_ratio_param()->set_aspect_ratio_change(kCropAspectChange);
}

/// The layer that gives the classes their scores, which only a chain of layers follows; or -1.
int FindHead(const NetParameter& net, Index classes) {
  for (int at = net.layer_size() - 1; at >= 0 && net.layer(at).bottom_size() == 1;
       at = ProducerOf(net, net.layer(at).bottom(0), at)) {
    const LayerParameter& layer = net.layer(at);
    if (layer.type() == "InnerProduct") {
      return layer.inner_product_param().num_output() == classes ? at : -1;
    }
    if (layer.type() == "Convolution") {
      const ConvolutionParameter& window = layer.convolution_param();
      return window.num_output() == classes && window.group() == 1 ? at : -1;
    }
  }
  return -1;
}

/// Cuts off the head, and returns the blob of features that it read. A head that scored each place
/// of a map, to average those, becomes an average of the features.
std::string CutToFeatures(const BlobShapes& shapes, NetParameter& net) {
  std::string features = net.layer().rbegin()->top(0);
  const Shape& result = shapes.at(features);
  if (result.rank() < 2 || result.count(2) != 1) {
    throw ConfigError(
        "the net's result is {}, but `caffe finetune` takes a classifier or an SSD. Write a "
        "solver for other nets",
        result);
  }
  const int head = FindHead(net, result[1]);
  bool scores_places = false;
  if (head >= 0) {
    LOG(INFO) << fmt::format(R"(The head "{}", of {} classes, is replaced.)",
                             net.layer(head).name(), result[1]);
    features = net.layer(head).bottom(0);
    scores_places =
        net.layer(head).type() == "Convolution" && shapes.at(net.layer(head).top(0)).count(2) > 1;
    net.mutable_layer()->DeleteSubrange(head, net.layer_size() - head);
  } else {
    if (net.layer().rbegin()->type() == "Softmax") {
      features = net.layer().rbegin()->bottom(0);
      net.mutable_layer()->RemoveLast();
    }
    LOG(INFO) << fmt::format(R"(The net has no plain head, so a new one reads "{}".)", features);
  }
  KeepLayersFor(features, net);
  if (!scores_places) return features;
  LayerParameter& mean = AppendLayer(net, "mean_features", "Pooling", {features});
  mean.mutable_pooling_param()->set_pool(PoolingParameter::AVE);
  mean.mutable_pooling_param()->set_global_pooling(true);
  return mean.top(0);
}

}  // namespace

FinetuneSetup SetUpClassifier(PretrainedNet pretrained, const FinetuneData& data) {
  FinetuneSetup setup;
  SetUpFolders(IntoSplitFolders(data), pretrained.input_shape(), setup);
  // Under a name that the pretrained weights do not have.
  const std::string name = UnusedName(pretrained.layers, "new_scores");
  NetParameter& net = setup.net = std::move(pretrained.layers);
  const std::string features = CutToFeatures(pretrained.shapes, net);

  // From zeros, the first steps send no noise into the pretrained layers.
  LayerParameter& head = AppendLayer(net, name, "InnerProduct", {features});
  head.mutable_inner_product_param()->set_num_output(setup.classes.size());
  head.mutable_inner_product_param()->mutable_weight_filler()->set_type("constant");
  head.add_param();
  head.add_param()->set_decay_mult(0);
  setup.heads = {head.name()};

  setup.label = UnusedName(net, "label");
  const std::vector<std::string> judged = {head.top(0), setup.label};
  AppendLayer(net, "loss", "SoftmaxWithLoss", judged)
      .mutable_loss_param()
      ->set_label_smoothing(kLabelSmoothing);
  AppendLayer(net, "accuracy", "Accuracy", judged).add_include()->set_phase(TEST);
  return setup;
}

}  // namespace caffe::tools
