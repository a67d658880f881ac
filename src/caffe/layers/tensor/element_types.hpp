#pragma once

#include "caffe/element_type.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

// The schema numbers the types as the enumeration does.
static_assert(static_cast<int>(ElementType::kInt64) == Element::INT64);

inline ElementType FromSchema(Element::Type type) { return static_cast<ElementType>(type); }
inline Element::Type ToSchema(ElementType type) { return static_cast<Element::Type>(type); }

}  // namespace caffe
