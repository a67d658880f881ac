// Reads the list of free pages, in LMDB's data format 1 for this machine's word and byte order.
#include "caffe/io/lmdb_pages.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace caffe::io {
namespace {

/// The offsets of a page's nodes follow its header.
struct LmdbPageHeader {
  size_t number;
  std::uint16_t unused;
  std::uint16_t flags;
  std::uint16_t end_of_offsets;
  std::uint16_t start_of_nodes;
};

/// The key follows it, and in a leaf then the value or the number of the page that has the value.
struct LmdbNodeHeader {
  /// The size of the value; in a branch, the low bits of the child's number.
  std::uint32_t size;
  /// In a branch, the high bits.
  std::uint16_t flags;
  std::uint16_t key_size;
};

struct LmdbTree {
  std::uint32_t page_size;  ///< Only in the tree of free pages.
  std::uint32_t flags_and_depth;
  std::array<size_t, 4> counts;
  size_t root;
};

/// Pages 0 and 1, which transactions write in turn.
struct LmdbMetaPage {
  LmdbPageHeader header;
  std::uint32_t magic;
  std::uint32_t version;
  size_t map_address;
  size_t map_size;
  LmdbTree free_pages;
  LmdbTree records;
  size_t last_page;
  size_t transaction;
};

constexpr std::uint16_t kLmdbBranchPage = 1;
constexpr std::uint16_t kLmdbValueOnOwnPages = 1;

/// Zeros for what the file lacks.
template <typename T>
T StoredAt(int descriptor, size_t offset) {
  T value{};
  const ssize_t bytes = pread(descriptor, &value, sizeof(T), static_cast<off_t>(offset));
  return std::cmp_equal(bytes, sizeof(T)) ? value : T{};
}

/// Collects the free pages that lie beyond the end of a file.
class AbsentFreePages {
 public:
  AbsentFreePages(int descriptor, const LmdbMetaPage& meta, size_t pages_in_file)
      : descriptor_(descriptor), meta_(meta), pages_in_file_(pages_in_file) {
    std::set<size_t> visited;
    for (unvisited_ = {meta.free_pages.root}; !unvisited_.empty();) {
      const size_t page = unvisited_.back();
      unvisited_.pop_back();
      if (page < pages_in_file_ && visited.insert(page).second) Visit(page * page_size());
    }
  }

  size_t count() const { return found_.size(); }

 private:
  size_t page_size() const { return meta_.free_pages.page_size; }

  void Visit(size_t page) {
    const auto header = StoredAt<LmdbPageHeader>(descriptor_, page);
    const size_t end = std::min<size_t>(header.end_of_offsets, page_size());
    for (size_t at = sizeof(header); at < end; at += sizeof(std::uint16_t)) {
      const size_t start = page + StoredAt<std::uint16_t>(descriptor_, page + at);
      const auto node = StoredAt<LmdbNodeHeader>(descriptor_, start);
      const size_t value = start + sizeof(node) + node.key_size;
      if ((header.flags & kLmdbBranchPage) != 0) {
        unvisited_.push_back(node.size | std::uint64_t{node.flags} << 32);
      } else if ((node.flags & kLmdbValueOnOwnPages) != 0) {
        AddList(StoredAt<size_t>(descriptor_, value) * page_size() + sizeof(header), node.size);
      } else {
        AddList(value, node.size);
      }
    }
  }

  /// A list is its length, and then the numbers of pages from the highest down.
  void AddList(size_t start, size_t bytes) {
    const auto length = StoredAt<size_t>(descriptor_, start);
    for (size_t i = 1; i <= length && i < bytes / sizeof(size_t); ++i) {
      const auto page = StoredAt<size_t>(descriptor_, start + i * sizeof(size_t));
      if (page < pages_in_file_ || page > meta_.last_page) return;
      found_.insert(page);
    }
  }

  int descriptor_;
  LmdbMetaPage meta_;
  size_t pages_in_file_;
  std::vector<size_t> unvisited_;
  std::set<size_t> found_;
};

}  // namespace

bool LacksPagesInUse(int descriptor) {
  const auto first = StoredAt<LmdbMetaPage>(descriptor, 0);
  const auto second = StoredAt<LmdbMetaPage>(descriptor, first.free_pages.page_size);
  const LmdbMetaPage& meta = second.transaction > first.transaction ? second : first;
  // A writer extends the file before it writes a meta page, so the size is taken after those.
  struct stat file {};
  if (meta.free_pages.page_size == 0 || fstat(descriptor, &file) != 0) return true;
  const size_t pages_in_file = file.st_size / meta.free_pages.page_size;
  if (meta.last_page < pages_in_file) return false;
  return AbsentFreePages(descriptor, meta, pages_in_file).count() <= meta.last_page - pages_in_file;
}

}  // namespace caffe::io
