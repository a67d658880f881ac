#include "caffe/base/comma_list.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <sstream>

namespace caffe {

std::vector<std::string> SplitList(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) {
    boost::algorithm::trim(item);
    if (!item.empty()) items.push_back(item);
  }
  return items;
}

}  // namespace caffe
