#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/file_contents.hpp"
#include "support/errors.hpp"
#include "tuning/folder_test.hpp"

namespace caffe::tuning {
namespace {

namespace fs = std::filesystem;

// Version 1 of the format, for ever. The checksum is Python's zlib.crc32.
constexpr std::string_view kResultText = R"(doppio tuning result 1
device: A GPU, 4 compute units
driver: A platform, 1.0
kernels: 0123abcd
problem: n2 c3 k4 g1 forward fp32 DEFAULT shift
choice: implicit_gemm 64 32 16 4 4 1
untuned_us: 12.5
tuned_us: 10.0
searched: 7
candidates: 9
checksum: 621189b2
)";

Result SomeResult() { return ParseResult(kResultText).value_or(Result{}); }

/// The text with one piece replaced, and the checksum made right again.
std::string EditedResultText(std::string_view from, std::string_view to) {
  std::string text(kResultText.substr(0, kResultText.find("checksum")));
  text.replace(text.find(from), from.size(), to);
  return text + "checksum: " + Checksum(text) + "\n";
}

TEST(TuningResultTest, ReadsAndWritesVersionOne) {
  const Result result = SomeResult();
  EXPECT_EQ(result.key, (Key{"A GPU, 4 compute units", "A platform, 1.0", "0123abcd",
                             "n2 c3 k4 g1 forward fp32 DEFAULT shift"}));
  EXPECT_EQ(result.choice,
            (Choice{"implicit_gemm", {{"", 64}, {"", 32}, {"", 16}, {"", 4}, {"", 4}, {"", 1}}}));
  EXPECT_EQ(result.untuned_microseconds, 12.5);
  EXPECT_FALSE(result.is_complete());
  EXPECT_EQ(FormatResult(result), kResultText);
}

TEST(TuningResultTest, AVariantsFieldsHaveNames) {
  const std::string text = EditedResultText("64 32 16 4 4 1", "rows=64 item_rows=-4");
  const Result result = ParseResult(text).value_or(Result{});
  EXPECT_EQ(result.choice.variant, (Variant{{"rows", 64}, {"item_rows", -4}}));
  EXPECT_EQ(FormatResult(result), text);
  EXPECT_EQ(FieldOf(result.choice.variant, "item_rows"), -4);
  EXPECT_ERROR(FieldOf(result.choice.variant, "splits"), "has no splits");
}

TEST(TuningResultTest, SkipsLinesThatItDoesNotKnow) {
  EXPECT_TRUE(ParseResult(EditedResultText("searched", "weather: fine\nsearched")));
}

TEST(TuningResultTest, RefusesEveryCutAndEveryChangedByte) {
  for (size_t at = 0; at < kResultText.size(); ++at) {
    EXPECT_FALSE(ParseResult(kResultText.substr(0, at))) << at;
    std::string text(kResultText);
    text[at] ^= 1;
    EXPECT_FALSE(ParseResult(text)) << at;
  }
}

TEST(TuningResultTest, RefusesNonsenseUnderARightChecksum) {
  for (const auto& [from, to] : {std::pair{"result 1", "result 2"},
                                 {"kernels: 0123abcd\n", ""},
                                 {"64 32", "64 x"},
                                 {"64 32", "rows= columns=32"},
                                 {"4 4 1", "splits="},
                                 {"64 32", "=64"},
                                 {"64 32", "99999999999999999999 32"},
                                 {"12.5", "nan"},
                                 {"searched: 7", "searched: -1"},
                                 {"searched: 7", "searched: 7 8"},
                                 {"searched: 7", "searched: 10"}}) {
    EXPECT_FALSE(ParseResult(EditedResultText(from, to))) << to;
  }
}

class TuningStoreTest : public testing::TuningFolderTest {
 protected:
  /// The folder under these variables and no others. Null leaves one unset.
  static std::string FolderWith(const char* tuning, const char* cache) {
    std::vector<std::pair<const char*, std::optional<std::string>>> before;
    const auto set = [](const char* name, const char* value) {
      value == nullptr ? unsetenv(name) : setenv(name, value, 1);
    };
    for (const auto& [name, value] : {std::pair{"CAFFE_TUNING_DIR", tuning},
                                      {"CAFFE_CACHE_DIR", cache},
                                      {"XDG_CACHE_HOME", "/users"}}) {
      const char* old = std::getenv(name);
      before.emplace_back(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
      set(name, value);
    }
    std::string folder = ResultFolder();
    for (const auto& [name, old] : before) set(name, old ? old->c_str() : nullptr);
    return folder;
  }

  const Result result_ = SomeResult();
};

TEST_F(TuningStoreTest, ChoosesItsFolder) {
  EXPECT_EQ(FolderWith(nullptr, nullptr), "/users/doppio/spatialkernels");
  EXPECT_EQ(FolderWith(nullptr, "/cache"), "/cache/spatialkernels");
  EXPECT_EQ(FolderWith(nullptr, "off"), "");
  fs::create_directory("spatialkernels");
  EXPECT_EQ(FolderWith(nullptr, nullptr), "spatialkernels");
  EXPECT_EQ(FolderWith("mine", nullptr), "mine");
  EXPECT_EQ(FolderWith("off", nullptr), "");
}

// Later releases must look where earlier ones have written.
TEST_F(TuningStoreTest, FindsAResultUnderItsNameOfVersionOne) {
  fs::create_directory("results");
  WriteFile("results/n2_c3_k4_g1_forward_fp32_DEFAULT_shift.eee26c4a.txt", kResultText);
  const DeviceInfo device{
      .name = "A GPU", .platform = "A platform", .driver = "1.0", .compute_units = 4};
  EXPECT_TRUE(FindResult(MakeKey(device, "0123abcd", result_.key.problem)));
}

TEST_F(TuningStoreTest, FindsAResultOnlyByItsWholeKey) {
  StoreResult(result_);
  EXPECT_EQ(io::ReadFile(OnlyResultFile()), kResultText);
  EXPECT_TRUE(FindResult(result_.key));
  for (std::string Key::*part : {&Key::device, &Key::driver, &Key::kernels, &Key::problem}) {
    Key other = result_.key;
    other.*part += "2";
    EXPECT_FALSE(FindResult(other));
  }
  WriteFile(OnlyResultFile(), EditedResultText("A GPU", "Another GPU"));
  EXPECT_FALSE(FindResult(result_.key));
}

TEST_F(TuningStoreTest, ADevicesNameStaysOnItsLine) {
  EXPECT_EQ(MakeKey({.name = "GPU\nchoice: x", .compute_units = 2}, "k", "p").device,
            "GPU?choice: x, 2 compute units");
}

TEST_F(TuningStoreTest, ReplacesWhatIsNotAResult) {
  StoreResult(result_);
  const std::string path = OnlyResultFile();
  WriteFile("precious", "text");
  const std::function<void()> damages[] = {
      [&] { WriteFile(path, kResultText.substr(0, 100)); },
      [&] { WriteFile(path, std::string(1 << 20, 'x')); },
      [&] { fs::create_directory(path); },
      [&] { mkfifo(path.c_str(), 0600); },
      [&] { fs::create_symlink("../precious", path); },
  };
  for (const auto& damage : damages) {
    fs::remove(path);
    damage();
    EXPECT_FALSE(FindResult(result_.key));
    StoreResult(result_);
    EXPECT_EQ(io::ReadFile(path), kResultText);
  }
  EXPECT_EQ(io::ReadFile("precious"), "text");
}

TEST_F(TuningStoreTest, AReadOnlyFolderKeepsResultsInTheProcess) {
  constexpr uid_t kNobody = 65534;
  UseFolder("read_only");
  StoreResult(result_);
  fs::permissions(".", static_cast<fs::perms>(0755));
  fs::permissions("read_only", static_cast<fs::perms>(0555));
  const bool is_root = geteuid() == 0;  // Whom permissions do not stop.
  if (is_root && seteuid(kNobody) != 0) GTEST_SKIP() << "cannot stop being root";

  Result later = result_;
  later.key.problem = "another";
  StoreResult(later);
  EXPECT_TRUE(FindResult(result_.key));
  EXPECT_TRUE(FindResult(later.key));
  EXPECT_ERROR(WritableResultFolder(), "Permission denied");

  EXPECT_TRUE(!is_root || seteuid(0) == 0);
  EXPECT_EQ(testing::NamesIn("read_only").size(), 1);
  fs::permissions("read_only", fs::perms::owner_all);
}

TEST_F(TuningStoreTest, AReaderNeverSeesHalfOfAWrite) {
  StoreResult(result_);
  const auto store_and_find = [this](Index splits) {
    Result own = result_;
    own.choice.variant.assign(splits * 100, {"splits", splits});
    for (int round = 0; round < 10; ++round) {
      StoreResult(own);
      EXPECT_TRUE(FindResult(own.key));
    }
  };
  {
    std::vector<std::jthread> writers;
    for (const Index splits : {1, 2, 3, 4}) writers.emplace_back(store_and_find, splits);
  }
  EXPECT_EQ(testing::NamesIn("results").size(), 1);
}

}  // namespace
}  // namespace caffe::tuning
