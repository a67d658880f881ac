// Files that appear whole and durably, or not at all. Every function throws FileError.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace caffe::io {

/// Calls `write` with the path of an empty hidden file beside `path`, then flushes that file to
/// disk and renames it to `path`. If anything fails, the hidden file goes and `path` is as it was.
void WriteAtomically(const std::string& path,
                     const std::function<void(const std::string& temporary)>& write);

void WriteFile(const std::string& path, std::string_view bytes);

/// Throws unless a file could be written at `path` now. Leaves nothing behind.
void CheckWritable(const std::string& path);

}  // namespace caffe::io
