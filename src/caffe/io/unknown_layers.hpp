// Explains a mistake in a layer's type in one way, with its file and line, whoever meets it.
// Thread-safe.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace caffe::io {

/// Remembers where the prototxt `text` has layers of unknown types. They are no
/// error yet: a rule may leave them out of the net, or a plug-in may still declare them.
void NoteUnknownLayers(const std::string& path, std::string_view text);

/// Throws FileError if that position (counted from 0) is in a layer of an unknown type.
void RejectUnknownLayerAt(const std::string& path, std::string_view text, int line, int column);

/// " (FILE:LINE)" for the last such layer that was noted, or "" if it came from no file.
std::string PlaceOfUnknownLayer(const std::string& name, const std::string& type);

/// The sentences that follow an error about a type which is none of `known`.
std::string AdviceOnLayerType(std::string_view type, std::span<const std::string> known);

}  // namespace caffe::io
