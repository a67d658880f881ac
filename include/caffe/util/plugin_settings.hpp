// Internal: what the headers that `caffe_add_plugin` generates are made of.
//
// A plug-in's fields are protobuf extensions. Its own copy of caffe.pb.h has the macros below in
// its classes, which give each extension the accessors of a plain field and leave the layout as it
// is. They are templates, so that their symbols name the plug-in and an unused one costs nothing.
#pragma once

#include <utility>

namespace caffe {  // NOLINT(modernize-concat-nested-namespaces): C++11.
namespace internal {

/// Lets prototxt name the extension with this full name as if it were a plain field.
bool DeclarePluginSetting(const char* extension);

/// Only a setting that some code reads is declared. The others stay errors, and are not ignored.
template <typename Setting>
struct UsedSetting {
  static const bool kIsDeclared;
  static auto Id() -> decltype(Setting::Id()) {
    static_cast<void>(&kIsDeclared);
    return Setting::Id();
  }
};
template <typename Setting>
const bool UsedSetting<Setting>::kIsDeclared = DeclarePluginSetting(Setting::Name());

}  // namespace internal
}  // namespace caffe

#define CAFFE_SETTING_ACCESSOR(Setting, name, qualifier, method)                          \
  template <typename S = Setting, typename... Arguments>                                  \
  auto name(Arguments&&... arguments)                                                     \
      qualifier->decltype(this->method(S::Id(), std::forward<Arguments>(arguments)...)) { \
    return this->method(::caffe::internal::UsedSetting<S>::Id(),                          \
                        std::forward<Arguments>(arguments)...);                           \
  }

#define CAFFE_SINGULAR_SETTING(Setting, name)                         \
  CAFFE_SETTING_ACCESSOR(Setting, name, const, GetExtension)          \
  CAFFE_SETTING_ACCESSOR(Setting, has_##name, const, HasExtension)    \
  CAFFE_SETTING_ACCESSOR(Setting, set_##name, , SetExtension)         \
  CAFFE_SETTING_ACCESSOR(Setting, mutable_##name, , MutableExtension) \
  CAFFE_SETTING_ACCESSOR(Setting, clear_##name, , ClearExtension)

#define CAFFE_REPEATED_SETTING(Setting, name)                                   \
  CAFFE_SETTING_ACCESSOR(Setting, name##_size, const, ExtensionSize)            \
  CAFFE_SETTING_ACCESSOR(Setting, add_##name, , AddExtension)                   \
  CAFFE_SETTING_ACCESSOR(Setting, set_##name, , SetExtension)                   \
  CAFFE_SETTING_ACCESSOR(Setting, mutable_##name, , MutableExtension)           \
  CAFFE_SETTING_ACCESSOR(Setting, clear_##name, , ClearExtension)               \
  template <typename S = Setting>                                               \
  auto name() const->decltype(this->GetRepeatedExtension(S::Id())) {            \
    return this->GetRepeatedExtension(::caffe::internal::UsedSetting<S>::Id()); \
  }                                                                             \
  template <typename S = Setting>                                               \
  auto name(int index) const->decltype(this->GetExtension(S::Id(), index)) {    \
    return this->GetExtension(::caffe::internal::UsedSetting<S>::Id(), index);  \
  }
