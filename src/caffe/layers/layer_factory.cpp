#include "caffe/layer_factory.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <typeinfo>

#include "caffe/io/layer_types.hpp"
#include "caffe/io/unknown_layers.hpp"
#include "caffe/layers/builtin_adapter.hpp"

namespace caffe {
namespace {

template <typename Dtype>
class LayerMakers {
 public:
  using Maker = std::function<shared_ptr<Layer<Dtype>>(const LayerParameter&)>;

  static LayerMakers& Instance() {
    static LayerMakers instance;
    return instance;
  }

  void Add(const std::string& type, Maker maker) {
    io::DeclareLayerType(type);
    const std::lock_guard lock(mutex_);
    makers_[type] = std::move(maker);
  }

  /// Empty for an unknown type.
  Maker Find(const std::string& type) const {
    const std::lock_guard lock(mutex_);
    const auto found = makers_.find(type);
    return found == makers_.end() ? Maker() : found->second;
  }

  std::vector<std::string> Types() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> types;
    types.reserve(makers_.size());
    for (const auto& [type, maker] : makers_) types.push_back(type);
    return types;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Maker> makers_;
};

/// Written only while the library is being loaded, and so needs no lock.
std::map<std::string, BuiltinFactory>& BuiltinFactories() {
  static std::map<std::string, BuiltinFactory> factories;
  return factories;
}

template <typename Dtype>
struct BuiltinMaker {
  shared_ptr<Layer<Dtype>> operator()(const LayerParameter& param) const {
    return AdaptBuiltin<Dtype>(param, factory);
  }

  BuiltinFactory factory;
};

}  // namespace

bool RegisterBuiltinLayer(const std::string& type, BuiltinFactory factory) {
  BuiltinFactories()[type] = factory;
  LayerMakers<float>::Instance().Add(type, BuiltinMaker<float>{factory});
  LayerMakers<double>::Instance().Add(type, BuiltinMaker<double>{factory});
  return true;
}

BuiltinFactory FindBuiltinLayer(const std::string& type) {
  const auto found = BuiltinFactories().find(type);
  return found == BuiltinFactories().end() ? nullptr : found->second;
}

template <typename Dtype>
bool MakesBuiltinLayer(const std::string& type) {
  return LayerMakers<Dtype>::Instance().Find(type).target_type() == typeid(BuiltinMaker<Dtype>);
}

template bool MakesBuiltinLayer<float>(const std::string& type);
template bool MakesBuiltinLayer<double>(const std::string& type);

template <typename Dtype>
void LayerRegistry<Dtype>::AddCreator(const std::string& type, Creator creator) {
  LayerMakers<Dtype>::Instance().Add(type, creator);
}

template <typename Dtype>
shared_ptr<Layer<Dtype>> LayerRegistry<Dtype>::CreateLayer(const LayerParameter& param) {
  const auto maker = LayerMakers<Dtype>::Instance().Find(param.type());
  if (!maker) {
    throw ConfigError("unknown layer type \"{}\"{}.{}", param.type(),
                      io::PlaceOfUnknownLayer(param.name(), param.type()),
                      io::AdviceOnLayerType(param.type(), LayerTypeList()));
  }
  return maker(param);
}

template <typename Dtype>
std::vector<std::string> LayerRegistry<Dtype>::LayerTypeList() {
  return LayerMakers<Dtype>::Instance().Types();
}

INSTANTIATE_CLASS(LayerRegistry);

}  // namespace caffe
