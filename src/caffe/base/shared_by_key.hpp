#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace caffe {
namespace shared_by_key {

template <typename T>
struct Entry {
  std::mutex making;
  std::unique_ptr<T> value;
};

template <typename T>
std::shared_ptr<Entry<T>> EntryFor(const std::string& key) {
  struct Table {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<Entry<T>>> entries;
    size_t next_sweep = 0;
  };
  // Never destroyed, as static nets may outlive it.
  static auto* const kTable = new Table;
  const std::scoped_lock lock(kTable->mutex);
  if (kTable->entries.size() >= kTable->next_sweep) {
    std::erase_if(kTable->entries, [](const auto& row) { return row.second.expired(); });
    kTable->next_sweep = 2 * kTable->entries.size() + 1;
  }
  std::weak_ptr<Entry<T>>& known = kTable->entries[key];
  std::shared_ptr<Entry<T>> entry = known.lock();
  if (entry == nullptr) known = entry = std::make_shared<Entry<T>>();
  return entry;
}

}  // namespace shared_by_key

/// The process's one T for `key`, which `make()` gives unless somebody still holds one. `make` runs
/// once for callers that come together, and beside the `make` of other keys. Thread-safe.
template <typename T, typename Make>
std::shared_ptr<T> SharedByKey(const std::string& key, const Make& make) {
  const auto entry = shared_by_key::EntryFor<T>(key);
  const std::scoped_lock lock(entry->making);
  if (entry->value == nullptr) entry->value = std::make_unique<T>(make());
  return {entry, entry->value.get()};
}

}  // namespace caffe
