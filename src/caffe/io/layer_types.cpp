#include "caffe/io/layer_types.hpp"

#include <mutex>
#include <set>

#include "caffe/io/fork_spellings.hpp"

namespace caffe::io {
namespace {

struct DeclaredLayerTypes {
  static DeclaredLayerTypes& Instance() {
    static DeclaredLayerTypes instance;
    return instance;
  }

  std::mutex mutex;
  std::set<std::string> names;
};

}  // namespace

void DeclareLayerType(const std::string& type) {
  DeclaredLayerTypes& declared = DeclaredLayerTypes::Instance();
  const std::scoped_lock lock(declared.mutex);
  declared.names.insert(type);
}

bool IsDeclaredLayerType(const std::string& type) {
  DeclaredLayerTypes& declared = DeclaredLayerTypes::Instance();
  const std::scoped_lock lock(declared.mutex);
  return declared.names.contains(type);
}

std::vector<std::string> KnownLayerTypes() {
  std::set<std::string> known = ForkTypes();
  DeclaredLayerTypes& declared = DeclaredLayerTypes::Instance();
  const std::scoped_lock lock(declared.mutex);
  known.insert(declared.names.begin(), declared.names.end());
  return {known.begin(), known.end()};
}

bool IsKnownLayerType(const std::string& type) {
  return IsDeclaredLayerType(type) || ForkTypes().contains(type);
}

}  // namespace caffe::io
