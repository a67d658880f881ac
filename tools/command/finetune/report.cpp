#include "report.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

#include "../device_flags.hpp"
#include "../python_process.hpp"
#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/model/predictor.hpp"
#include "caffe/model/trained_model.hpp"
#include "run_folder.hpp"

namespace caffe::tools {
namespace {

/// By true class, then by predicted class.
using Confusions = std::vector<std::vector<Index>>;

Confusions CountConfusions(const std::string& weights, const FinetuneSetup& setup) {
  const std::vector<int> devices = NamedDevices();
  UseDevice(devices.empty() ? std::nullopt : std::optional(devices[0]));
  const std::unique_ptr<Net<float>> net = BuildTrainedNet(ReadTrainedModel("", {weights}));
  Predictor predictor(*net, {.top = 1, .threshold = 0, .batch = PictureInputOf(*net)[0]});
  std::vector<PictureFile> files;
  files.reserve(setup.validation_pictures.size());
  for (const io::LabelledPath& picture : setup.validation_pictures) files.push_back({picture.path});
  const std::vector<Prediction> predictions = predictor.Predict(files);
  Confusions counts(setup.classes.size(), std::vector<Index>(setup.classes.size()));
  for (size_t i = 0; i < files.size(); ++i) {
    if (!predictions[i].error.empty()) throw FileError("{}", predictions[i].error);
    ++counts[setup.validation_pictures[i].label][predictions[i].findings[0].label];
  }
  return counts;
}

/// An apostrophe keeps a spreadsheet from taking a name for a formula.
std::string CsvField(const std::string& name) {
  const std::string text = boost::replace_all_copy(AsField(name), "\"", "\"\"");
  return fmt::format("\"{}{}\"", text.find_first_of("=+-@") == 0 ? "'" : "", text);
}

std::string CsvOfConfusions(const Confusions& counts, const std::vector<std::string>& classes) {
  std::string header = "true \\ predicted";
  std::string rows;
  for (size_t label = 0; label < classes.size(); ++label) {
    header += "," + CsvField(classes[label]);
    rows += fmt::format("{},{}\n", CsvField(classes[label]), fmt::join(counts[label], ","));
  }
  return header + "\n" + rows;
}

std::string JsonOfConfusions(const Confusions& counts, const std::vector<std::string>& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const std::string& name : classes) names.push_back(JsonString(name));
  return fmt::format(R"({{"classes": [{}], "counts": {}}})", fmt::join(names, ", "), counts);
}

}  // namespace

void ReportFinetuning(const std::filesystem::path& folder, const FinetuneSetup& setup) {
  const std::string best = folder / RunFolder::kBestWeights;
  std::string json = "null";
  if (setup.validation_data.type() == "ImageData") {
    const Confusions counts = CountConfusions(best, setup);
    WriteFile(folder / "confusion.csv", CsvOfConfusions(counts, setup.classes));
    json = JsonOfConfusions(counts, setup.classes);
    Index right = 0;
    for (size_t label = 0; label < counts.size(); ++label) right += counts[label][label];
    LOG(INFO) << fmt::format("The best weights get {} of {} validation pictures right.", right,
                             setup.validation_pictures.size());
  }
  SetStandardInput(json);
  LOG_IF(WARNING, !RunPython("finetune"))
      << "The weights are whole, but the curves were not drawn: that needs pycaffe.";
  LOG(INFO) << "To use them: caffe predict -weights " << best << " PICTURES";
}

}  // namespace caffe::tools
