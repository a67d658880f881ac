#pragma once

#include <string>
#include <vector>

namespace caffe {

/// The items of a comma-separated list, without the spaces around them and without empty ones.
std::vector<std::string> SplitList(const std::string& list);

}  // namespace caffe
