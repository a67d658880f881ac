#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "caffe/core/storage.hpp"

namespace caffe {

/// What recorded work found in the arrays and cells that it touched, and what it left in them. With
/// it a replay checks that the same launches are due, and has the same effect on the host's side.
///
/// While it is open, the storages hold placeholders whose launches are still to come. So other
/// threads wait before they touch those, and one journal is open at a time.
class Journal {
 public:
  /// The buffers of a replay, by number.
  using Buffers = std::vector<std::shared_ptr<Memory>>;

  /// The calling thread's open journal, unless its recording is paused.
  static Journal* Current();
  static bool IsOfThisThread(const Journal* journal);
  static void AwaitOthers();

  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal() { Close(); }

  void Open();
  /// Called by a storage, under its lock, before its first use.
  void Claim(Storage& storage, bool overwrites);
  /// Whether `bytes` lie in the home of a storage that was read. A replay then uploads them again.
  bool NoteUpload(std::span<const std::byte> bytes);
  /// Gives the storages back the contents that they had. After Conclude, that takes `buffers`.
  void RollBack(const Buffers* buffers);
  /// Notes what the storages hold now, and lets go of all memory. `number_of` is asked about each
  /// buffer that a storage was found with, and then about each that one has now.
  void Conclude(
      const std::function<int(Memory& memory, bool was_found, bool is_changed)>& number_of);
  /// Lets other threads go on.
  void Close();

  /// Calls `visit(storage, buffer)` for the buffers of the storages that were only read.
  void ForEachUnchanged(const std::function<void(const Storage&, int buffer)>& visit) const;
  void Renumber(std::span<const int> numbers);

  /// Whether the storages are as they were found. If so, sets the buffers that come from them.
  bool Match(Buffers& buffers) const;
  /// Drops what the work will replace without reading, so that its memory can serve again.
  void ReleaseOverwritten() const;
  /// Leaves the storages as the work did.
  void Apply(const Buffers& buffers) const;

 private:
  struct Item {
    Storage::Replica replica;
    int buffer = -1;
  };

  struct Contents {
    Storage::State state;
    bool host_current;
    bool host_is_source;
    std::vector<Item> items;
  };

  struct Entry {
    std::shared_ptr<Storage> storage;
    std::uint64_t departures;
    std::uint64_t version;
    /// Whether the first use replaced the values, so that those before did not matter.
    bool is_overwritten;
    std::shared_ptr<Memory> home;
    Contents before;
    Contents after{};
    bool is_uploaded = false;
    bool is_changed = false;
  };

  static Contents ContentsOf(const Storage& storage);
  static bool Match(const Entry& entry, Buffers& buffers);
  static void Install(const Contents& contents, bool is_changed, const Buffers* buffers,
                      Storage& storage);

  std::vector<Entry> entries_;
  std::unique_lock<std::mutex> turn_;
};

}  // namespace caffe
