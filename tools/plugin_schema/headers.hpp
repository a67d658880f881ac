// The two headers that stand in for caffe.pb.h in a plug-in's build.
#pragma once

#include <string>

#include "additions.hpp"

namespace caffe::tools {

/// Doppio's generated `header`, with accessors for the added fields, and with other names for what
/// the fork replaces. No class changes its layout.
std::string AmendedSchemaHeader(const std::string& header, const SchemaAdditions& additions);

/// What the plug-in's sources get for "caffe/proto/caffe.pb.h": that, and then the fork's types.
std::string PluginSchemaHeader(const SchemaAdditions& additions);

}  // namespace caffe::tools
