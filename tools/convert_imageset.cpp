#include "caffe/io/list_files.hpp"
#include "converter/image_set.hpp"
#include "run_tool.hpp"

namespace caffe::tools {
namespace {

constexpr const char* kUsage = R"(Makes a database of the images in a list.

usage: convert_imageset [FLAGS] ROOT_FOLDER/ LIST DATABASE

Each line of LIST is a path, which is appended to ROOT_FOLDER/, and a label: "cats/1.jpg 7".
If no line has a label, all get 0.
)";

class LabelledImages final : public ImageSet {
 public:
  explicit LabelledImages(const std::string& list) : images_(io::ReadImageList(list)) {}

  Index size() const override { return std::ssize(images_); }
  const std::string& NameOf(Index image) const override { return images_[image].path; }
  std::string RecordOf(Index image, StoredImage stored) override {
    stored.datum.set_label(images_[image].label);
    return stored.datum.SerializeAsString();
  }

 private:
  std::vector<io::LabelledPath> images_;
};

void ConvertImageSet(const Arguments& arguments) {
  if (arguments.size() != 3) throw UsageError("expected three arguments");
  LabelledImages images(arguments[1]);
  WriteImageSet(images, arguments[0], arguments[1], arguments[2]);
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  namespace tools = caffe::tools;
  const std::string usage = std::string(tools::kUsage) + tools::kImageSetFlags;
  return tools::RunTool(argc, argv, usage.c_str(), tools::ConvertImageSet);
}
