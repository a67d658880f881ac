// Holds a layer of the library's own types to this: a setting that is accepted does what it says.
#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Throws ConfigError, with the right spelling if there is one, for a setting that the layer does
/// not read or that is outside its range. What depends on shapes is left to the layer.
///
/// It is for the layers of a net. A layer that is built inside another is commonly given all the
/// outer one's settings.
void CheckLayerSettings(const LayerParameter& layer);

/// False for a field whose mere presence has a meaning, such as `ignore_label`.
bool RepeatsDefault(const google::protobuf::Message& message,
                    const google::protobuf::FieldDescriptor& field);

/// Makes `layer` an Input without shapes, and drops the settings of its former type.
void ConvertToInput(LayerParameter& layer);

}  // namespace caffe
