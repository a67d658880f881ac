// Where results are kept. Each has a file of its own, which is replaced atomically, so threads and
// processes share a folder without locks, and damage costs one result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "caffe/runtime/device.hpp"
#include "caffe/tuning/result.hpp"

namespace caffe::tuning {

/// $CAFFE_TUNING_DIR, else ./spatialkernels if that exists, else spatialkernels beside the cache of
/// programs. Empty if the variable that applies is "off": then nothing is tuned.
std::string ResultFolder();

/// The same, created if need be. Throws FileError unless results can be written there.
std::string WritableResultFolder();

/// A checksum of the programs whose paths start with `prefix`, with all that they include.
std::string ChecksumOfKernels(std::string_view prefix);

Key MakeKey(const DeviceInfo& device, std::string kernels, std::string problem);

/// The key under which a result for `key` serves every device of the same family, on any driver.
Key KeyForFamily(const DeviceInfo& device, Key key);

/// A file that cannot be read or understood counts as none.
std::optional<Result> FindResult(const Key& key);

/// A result that cannot be written lasts as long as the process, and the first one gives a warning.
void StoreResult(const Result& result);

/// Writes `result` into `folder`, which is created if need be, as a default for the family of
/// `device`. Throws FileError.
void ExportResult(const DeviceInfo& device, Result result, const std::string& folder);

/// Changes with each StoreResult and ReloadResults: whoever remembers results starts again then.
std::uint64_t VersionOfResults();
/// Makes this process notice what others have stored, or another folder.
void ReloadResults();

}  // namespace caffe::tuning
