// The names of the layer types that can be made. The registry that makes them is a floor above, and
// reports each name here. It cannot hand them to the readers of prototxt instead: Caffe's
// ReadProtoFromTextFile and its relatives take only a path, and plug-ins add types at any time.
// Thread-safe.
#pragma once

#include <string>
#include <vector>

namespace caffe::io {

void DeclareLayerType(const std::string& type);
bool IsDeclaredLayerType(const std::string& type);

/// Those, and the forks' names for them (fork_spellings.hpp), sorted.
std::vector<std::string> KnownLayerTypes();
bool IsKnownLayerType(const std::string& type);

}  // namespace caffe::io
