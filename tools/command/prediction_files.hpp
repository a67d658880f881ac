// The forms in which `caffe predict` gives what it finds.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "caffe/model/predictor.hpp"

namespace caffe::tools {

/// A line for each finding: the path, the score, the class and any box, with tabs between them.
std::string LinesOfPrediction(const std::string& path, const Prediction& prediction,
                              const Predictor& names);

/// One object, on one line.
std::string JsonOfPrediction(const std::string& path, const Prediction& prediction,
                             const Predictor& names);

/// Copies of pictures with their boxes or their mask drawn in. Throws FileError.
class DrawnPictures {
 public:
  /// The copies keep the folders that tell `pictures` apart, and never replace one of those.
  DrawnPictures(const std::string& folder, const std::vector<std::string>& pictures);

  /// As NAME.png, and a mask's labels as NAME.mask.png, where NAME has its own extension.
  void Write(const std::string& path, const Prediction& prediction, const Predictor& names) const;

 private:
  void WritePng(const std::string& path, std::string_view suffix, const Datum& image) const;

  std::filesystem::path folder_;
  /// The innermost folder that has all the pictures.
  std::filesystem::path root_;
  std::set<std::filesystem::path> originals_;
};

}  // namespace caffe::tools
