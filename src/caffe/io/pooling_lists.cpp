#include "caffe/io/pooling_lists.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "caffe/io/prototxt_scanner.hpp"

namespace caffe::io {
namespace {

/// Reads the fields of a pooling_param, none of which is a message. Adds to `plurals` the end of
/// each name that needs an "s".
void FindPoolingLists(PrototxtScanner& scanner, std::vector<size_t>& plurals) {
  struct Uses {
    std::vector<size_t> ends;
    bool has_list = false;
  };
  std::map<std::string_view, Uses> fields = {{"kernel_size", {}}, {"stride", {}}, {"pad", {}}};
  for (std::string_view token = scanner.Next(); !token.empty() && token != "}" && token != ">";
       token = scanner.Next()) {
    const auto field = fields.find(token);
    if (field == fields.end()) continue;
    field->second.ends.push_back(scanner.position());
    if (scanner.Peek() == "[") field->second.has_list = true;
  }
  for (const auto& [name, uses] : fields) {
    if (uses.has_list || uses.ends.size() > 1) {
      plurals.insert(plurals.end(), uses.ends.begin(), uses.ends.end());
    }
  }
}

}  // namespace

std::string SpellPoolingLists(std::string prototxt) {
  std::vector<size_t> plurals;
  PrototxtScanner scanner(prototxt);
  for (std::string_view token = scanner.Next(); !token.empty(); token = scanner.Next()) {
    if (token == "pooling_param") FindPoolingLists(scanner, plurals);
  }
  if (plurals.empty()) return prototxt;

  std::ranges::sort(plurals);
  std::string spelled;
  size_t copied = 0;
  for (const size_t end : plurals) {
    spelled.append(prototxt, copied, end - copied).push_back('s');
    copied = end;
  }
  return spelled.append(prototxt, copied);
}

}  // namespace caffe::io
