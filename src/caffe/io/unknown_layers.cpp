#include "caffe/io/unknown_layers.hpp"

#include <google/protobuf/io/tokenizer.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/layer_types.hpp"
#include "caffe/io/prototxt_scanner.hpp"

namespace caffe::io {
namespace {

constexpr std::string_view kTypesLeftOutOfOpenCLCaffe[] = {"MOE", "Noise", "Quantizer"};

struct UnknownLayerPlaces {
  static UnknownLayerPlaces& Instance() {
    static UnknownLayerPlaces instance;
    return instance;
  }

  std::mutex mutex;
  /// By a layer's name and type.
  std::map<std::pair<std::string, std::string>, std::string> places;
};

/// A message in a prototxt.
struct TextBlock {
  std::string_view field;
  bool is_v0_layer = false;
  TextPlace start;
  TextPlace end = {INT_MAX, 0};
  std::string name;
  std::string type;
  int type_line = 0;  ///< From 1.
};

void TakeQuotedValue(std::string_view field, std::string_view quoted, int line, TextBlock& block) {
  if (field != "name" && field != "type") return;
  google::protobuf::io::Tokenizer::ParseStringAppend(std::string(quoted),
                                                     field == "name" ? &block.name : &block.type);
  if (field == "type") block.type_line = line + 1;
}

/// The `layer` blocks that state a type.
std::vector<TextBlock> FindLayerBlocks(std::string_view text) {
  PrototxtScanner scanner(text);
  std::vector<TextBlock> layers;
  std::vector<TextBlock> open;
  const auto close = [&] {
    if (open.back().field == "layer" && open.back().type_line > 0) layers.push_back(open.back());
    open.pop_back();
  };
  for (std::string_view field; !scanner.Peek().empty() && open.size() <= kMaxTextNesting;) {
    const std::string_view token = scanner.Next();
    if (std::isalpha(static_cast<unsigned char>(token[0])) != 0) {
      field = token;
    } else if (token == "{" || token == "<") {
      const bool is_v0_layer = !open.empty() && open.back().field == "layers";
      open.push_back({.field = field, .is_v0_layer = is_v0_layer, .start = scanner.place()});
    } else if (!open.empty() && (token == "}" || token == ">")) {
      open.back().end = scanner.place();
      field = open.back().field;  // In a list, the next block is of the same field.
      close();
    } else if (!open.empty() && (token[0] == '"' || token[0] == '\'')) {
      TakeQuotedValue(field, token, scanner.place().first, open.back());
    }
  }
  while (!open.empty()) close();
  return layers;
}

}  // namespace

void NoteUnknownLayers(const std::string& path, std::string_view text) {
  const std::vector<TextBlock> layers = FindLayerBlocks(text);
  UnknownLayerPlaces& records = UnknownLayerPlaces::Instance();
  const std::lock_guard lock(records.mutex);
  for (const TextBlock& layer : layers) {
    if (IsKnownLayerType(layer.type)) continue;
    records.places[{layer.name, layer.type}] = fmt::format(" ({}:{})", path, layer.type_line);
  }
}

void RejectUnknownLayerAt(const std::string& path, std::string_view text, int line, int column) {
  const std::vector<TextBlock> layers = FindLayerBlocks(text);
  const TextPlace position{line, column};
  const auto layer = std::ranges::find_if(layers, [&](const TextBlock& block) {
    return !block.is_v0_layer && block.start < position && position <= block.end;
  });
  if (layer == layers.end() || IsKnownLayerType(layer->type)) return;
  throw FileError(R"({}:{}: layer "{:.100}": unknown layer type "{:.100}".{})", path,
                  layer->type_line, layer->name, layer->type,
                  AdviceOnLayerType(layer->type, KnownLayerTypes()));
}

std::string PlaceOfUnknownLayer(const std::string& name, const std::string& type) {
  UnknownLayerPlaces& records = UnknownLayerPlaces::Instance();
  const std::lock_guard lock(records.mutex);
  const auto found = records.places.find({name, type});
  return found == records.places.end() ? "" : found->second;
}

std::string AdviceOnLayerType(std::string_view type, std::span<const std::string> known) {
  if (std::ranges::count(kTypesLeftOutOfOpenCLCaffe, type) > 0) {
    return " It is a layer of OpenCL Caffe that Doppio does not have.";
  }
  return SuggestNearest(type, known) + " A layer of your own loads with -plugin.";
}

}  // namespace caffe::io
