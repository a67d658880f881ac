#include "caffe/tuning/result.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cctype>
#include <locale>
#include <map>
#include <sstream>

namespace caffe::tuning {
namespace {

constexpr std::string_view kResultHeading = "doppio tuning result 1\n";

std::string ChecksumLine(std::string_view text) {
  return fmt::format("checksum: {}\n", Checksum(text));
}

/// The "name: value" lines of a text. A read that finds nothing, or too much, spoils the whole.
class ResultFields {
 public:
  explicit ResultFields(std::string_view text) {
    std::istringstream lines{std::string(text)};
    for (std::string line; std::getline(lines, line);) {
      const size_t colon = line.find(": ");
      if (colon != std::string::npos) values_[line.substr(0, colon)] = line.substr(colon + 2);
    }
  }

  bool are_sound() const { return are_sound_; }

  std::string Text(const std::string& name) {
    are_sound_ = are_sound_ && !values_[name].empty();
    return values_[name];
  }

  template <typename T>
  T Number(const std::string& name) {
    std::istringstream words = Words(name);
    T value{};
    are_sound_ = are_sound_ && words >> value && words.eof() && value >= 0;
    return value;
  }

  Choice ChoiceOf(const std::string& name) {
    std::istringstream words = Words(name);
    Choice choice;
    words >> choice.algorithm;
    while (words.good()) {
      VariantField& field = choice.variant.emplace_back();
      if (std::isalpha((words >> std::ws).peek()) != 0) std::getline(words, field.name, '=');
      words >> field.value;
    }
    are_sound_ = are_sound_ && !words.fail();
    return choice;
  }

 private:
  std::istringstream Words(const std::string& name) {
    std::istringstream words(Text(name));
    words.imbue(std::locale::classic());
    return words;
  }

  std::map<std::string, std::string> values_;
  bool are_sound_ = true;
};

}  // namespace

std::string Choice::ToString() const {
  return variant.empty() ? algorithm : algorithm + " " + FormatVariant(variant);
}

std::string Checksum(std::string_view text) {
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

std::string FormatResult(const Result& result) {
  const Key& key = result.key;
  const std::string text = fmt::format(
      "{}device: {}\ndriver: {}\nkernels: {}\nproblem: {}\nchoice: {}\nuntuned_us: {:.1f}\n"
      "tuned_us: {:.1f}\nsearched: {}\ncandidates: {}\n",
      kResultHeading, key.device, key.driver, key.kernels, key.problem, result.choice.ToString(),
      result.untuned_microseconds, result.tuned_microseconds, result.searched, result.candidates);
  return text + ChecksumLine(text);
}

std::optional<Result> ParseResult(std::string_view text) {
  if (!text.starts_with(kResultHeading)) return std::nullopt;
  ResultFields fields(text);
  Result result{.key = {fields.Text("device"), fields.Text("driver"), fields.Text("kernels"),
                        fields.Text("problem")},
                .choice = fields.ChoiceOf("choice"),
                .untuned_microseconds = fields.Number<double>("untuned_us"),
                .tuned_microseconds = fields.Number<double>("tuned_us"),
                .searched = fields.Number<Index>("searched"),
                .candidates = fields.Number<Index>("candidates")};
  if (!fields.are_sound() || result.searched > result.candidates) return std::nullopt;
  const std::string_view body = text.substr(0, text.size() - ChecksumLine("").size());
  if (!text.ends_with(ChecksumLine(body))) return std::nullopt;
  return result;
}

}  // namespace caffe::tuning
