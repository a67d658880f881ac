#include "setup.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

namespace caffe::tools {

int ProducerOf(const NetParameter& net, const std::string& blob, int end) {
  int position = end - 1;
  while (position >= 0 && std::ranges::count(net.layer(position).top(), blob) == 0) --position;
  return position;
}

TransformationParameter AsTransformation(const Preprocessing& settings) {
  TransformationParameter transform = settings.transform_param();
  if (settings.new_height() > 0) {
    transform.mutable_resize_param()->set_height(settings.new_height());
    transform.mutable_resize_param()->set_width(settings.new_width());
  }
  return transform;
}

bool NamesSplit(const std::filesystem::path& name, Phase phase) {
  const std::string word = boost::to_lower_copy(name.string());
  if (phase == TRAIN) return word == "train" || word == "training";
  return word == "val" || word == "valid" || word == "validation";
}

}  // namespace caffe::tools
