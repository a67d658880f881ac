#include "caffe/core/journal.hpp"

#include <algorithm>

#include "caffe/runtime/recorder.hpp"

namespace caffe {
namespace {

std::mutex open_journal_mutex;
thread_local Journal* open_journal = nullptr;

bool IsSameView(const Tensor& a, const Tensor& b) {
  return a.offset() == b.offset() && a.format() == b.format() && a.gap() == b.gap() &&
         a.shape() == b.shape();
}

}  // namespace

Journal* Journal::Current() { return Recorder::Current() != nullptr ? open_journal : nullptr; }
bool Journal::IsOfThisThread(const Journal* journal) { return journal == open_journal; }
void Journal::AwaitOthers() { const std::lock_guard lock(open_journal_mutex); }

void Journal::Open() {
  turn_ = std::unique_lock(open_journal_mutex);
  open_journal = this;
}

void Journal::Close() {
  if (!turn_.owns_lock()) return;
  for (const Entry& entry : entries_) {
    const std::lock_guard lock(entry.storage->mutex_);
    entry.storage->claimed_by_ = nullptr;
  }
  open_journal = nullptr;
  turn_.unlock();
}

Journal::Contents Journal::ContentsOf(const Storage& storage) {
  Contents contents{storage.state_, storage.host_current_, storage.host_is_source_, {}};
  for (const auto& [tensor, current, placed] : storage.replicas_) {
    // The journal must not count among the holders.
    contents.items.push_back({{tensor.Over(tensor.memory()->shared_from_this()), current, placed}});
  }
  return contents;
}

void Journal::Claim(Storage& storage, bool overwrites) {
  storage.claimed_by_ = this;
  // A replay could not count on the buffers that the old values lie in.
  if (overwrites) storage.Invalidate(Storage::State::kDiscarded);
  entries_.push_back({storage.shared_from_this(), storage.departures_, storage.version_, overwrites,
                      overwrites ? nullptr : storage.host_, ContentsOf(storage)});
}

bool Journal::NoteUpload(std::span<const std::byte> bytes) {
  const auto holds_bytes = [&](const Entry& entry) {
    return entry.home != nullptr && entry.home->handle() == bytes.data();
  };
  const auto entry = std::find_if(entries_.rbegin(), entries_.rend(), holds_bytes);
  if (entry == entries_.rend() || !entry->before.host_current) return false;
  entry->is_uploaded = true;
  return true;
}

void Journal::Install(const Contents& contents, bool is_changed, const Buffers* buffers,
                      Storage& storage) {
  if (is_changed) {
    storage.Invalidate(contents.state);
    storage.host_current_ = contents.host_current;
    storage.host_is_source_ = contents.host_is_source;
  }
  storage.replicas_.clear();
  for (const auto& [replica, buffer] : contents.items) {
    const std::shared_ptr<Memory>& memory =
        buffers != nullptr ? (*buffers)[buffer] : replica.tensor.memory();
    storage.replicas_.push_back({replica.tensor.Over(replica.placed ? memory : memory->Hold()),
                                 replica.current, replica.placed});
  }
}

void Journal::RollBack(const Buffers* buffers) {
  for (const Entry& entry : entries_) {
    const std::lock_guard lock(entry.storage->mutex_);
    Install(entry.before, entry.storage->version_ != entry.version, buffers, *entry.storage);
  }
}

void Journal::Conclude(const std::function<int(Memory&, bool, bool)>& number_of) {
  // Arrays that the work made for itself have gone.
  std::erase_if(entries_, [](const Entry& entry) { return entry.storage.use_count() == 1; });
  for (Entry& entry : entries_) {
    entry.after = ContentsOf(*entry.storage);
    entry.is_changed = entry.is_overwritten || entry.storage->version_ != entry.version;
    if (!entry.is_uploaded) entry.home = nullptr;
  }
  for (Contents Entry::*moment : {&Entry::before, &Entry::after}) {
    for (Entry& entry : entries_) {
      for (Item& item : (entry.*moment).items) {
        item.buffer =
            number_of(*item.replica.tensor.memory(), moment == &Entry::before, entry.is_changed);
        item.replica.tensor = item.replica.tensor.Over(nullptr);
      }
    }
  }
}

void Journal::ForEachUnchanged(const std::function<void(const Storage&, int)>& visit) const {
  for (const Entry& entry : entries_) {
    for (const Item& item : entry.before.items) {
      if (!entry.is_changed && item.replica.current) visit(*entry.storage, item.buffer);
    }
  }
}

void Journal::Renumber(std::span<const int> numbers) {
  for (Entry& entry : entries_) {
    for (Item& item : entry.before.items) item.buffer = numbers[item.buffer];
    for (Item& item : entry.after.items) item.buffer = numbers[item.buffer];
  }
}

bool Journal::Match(const Entry& entry, Buffers& buffers) {
  Storage& storage = *entry.storage;
  const auto lock = storage.Lock();
  if (storage.departures_ != entry.departures) return false;
  if (!entry.is_overwritten && (storage.state_ != entry.before.state ||
                                storage.host_is_source_ != entry.before.host_is_source)) {
    return false;
  }
  if (entry.is_uploaded && (!storage.host_current_ || storage.host_ != entry.home)) return false;

  auto item = entry.before.items.begin();
  for (const auto& [tensor, current, placed] : storage.replicas_) {
    if (entry.is_overwritten && !placed) continue;
    if (item == entry.before.items.end() || placed != item->replica.placed ||
        !IsSameView(tensor, item->replica.tensor)) {
      return false;
    }
    if (!entry.is_overwritten && current != item->replica.current) return false;
    std::shared_ptr<Memory>& buffer = buffers[item++->buffer];
    if (buffer != nullptr && buffer != tensor.memory()) return false;
    if (buffer == nullptr) buffer = tensor.memory()->shared_from_this();
  }
  return item == entry.before.items.end();
}

bool Journal::Match(Buffers& buffers) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) { return Match(entry, buffers); });
}

void Journal::ReleaseOverwritten() const {
  for (const Entry& entry : entries_) {
    if (entry.is_overwritten) entry.storage->Discard();
  }
}

void Journal::Apply(const Buffers& buffers) const {
  const auto is_current = [](const Item& item) { return item.replica.current; };
  for (const Entry& entry : entries_) {
    if (!entry.is_changed &&
        std::ranges::equal(entry.before.items, entry.after.items, {}, is_current, is_current)) {
      continue;
    }
    const auto lock = entry.storage->Lock();
    Install(entry.after, entry.is_changed, &buffers, *entry.storage);
  }
}

}  // namespace caffe
