#include "caffe/net/passes.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>

namespace caffe {
namespace {

struct NamedPass {
  std::string_view name;
  bool Passes::*is_on;
};

constexpr NamedPass kNamedPasses[] = {{"fusion", &Passes::fuses_layers},
                                      {"concat", &Passes::joins_in_place},
                                      {"gradient_sums", &Passes::fuses_gradient_sums},
                                      {"memory", &Passes::frees},
                                      {"replay", &Passes::replays},
                                      {"side_queue", &Passes::uses_side_queue}};

}  // namespace

Passes EnabledPasses() {
  const char* setting = std::getenv("CAFFE_DISABLE_PASSES");
  std::istringstream list(setting == nullptr ? "" : setting);
  Passes passes;
  for (std::string name; std::getline(list, name, ',');) {
    const NamedPass* const pass = std::ranges::find(kNamedPasses, name, &NamedPass::name);
    if (pass == std::end(kNamedPasses)) {
      throw ConfigError(
          "CAFFE_DISABLE_PASSES names \"{}\", which is not a pass. List any of fusion, concat, "
          "gradient_sums, memory, replay and side_queue, with commas between them.",
          name);
    }
    passes.*pass->is_on = false;
  }
  return passes;
}

}  // namespace caffe
