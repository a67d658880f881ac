// What is known of layer types below the registry that makes them, so that a mistake in a type is
// explained in one way, with its file and line, whoever meets it. Thread-safe.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace caffe::io {

/// The registry calls this for each type that it learns.
void DeclareLayerType(const std::string& type);

/// Declares a type that is read as another, until the registry learns a layer of that name.
void DeclareLayerAlias(const std::string& type);
bool IsLayerAlias(const std::string& type);

/// Remembers where the prototxt `text` has layers of types that were not declared. They are no
/// error yet: a rule may leave them out of the net, or a plug-in may still declare them.
void NoteUnknownLayers(const std::string& path, std::string_view text);

/// Throws FileError if that position (counted from 0) is in a layer of an undeclared type.
void RejectUnknownLayerAt(const std::string& path, std::string_view text, int line, int column);

/// " (FILE:LINE)" for the last such layer that was noted, or "" if it came from no file.
std::string PlaceOfUnknownLayer(const std::string& name, const std::string& type);

/// The sentences that follow an error about a type which is none of `known`.
std::string AdviceOnLayerType(std::string_view type, std::span<const std::string> known);

}  // namespace caffe::io
