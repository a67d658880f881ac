// Properties that hold for any bytes. properties_test.cpp tries seeded ones, and libFuzzer evolves
// them. A target throws std::logic_error when a property fails; to refuse with an Error is no
// fault.
#pragma once

#include <string>
#include <string_view>

#include "caffe/error.hpp"
#include "fuzz/choices.hpp"

namespace caffe::fuzz {

void Upgrades(Choices& choices);
void Weights(Choices& choices);
void SolverStates(Choices& choices);
void Datums(Choices& choices);
void Lists(Choices& choices);
void Idx(Choices& choices);
void TuningResults(Choices& choices);
void Layers(Choices& choices);
void OnnxModels(Choices& choices);

/// Throws std::logic_error, which states the `property`, unless it `holds`.
void Require(bool holds, std::string_view property);

/// Whether `action` returns. An Error means no, and must say something.
template <typename Action>
bool Accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    Require(*error.what() != '\0', "an error has a message");
    return false;
  }
}

/// The path of a file in memory that holds `contents` until the next call.
std::string FileWith(std::string_view contents);

/// `text` must be such a message.
void ParseExample(const std::string& text, google::protobuf::Message& message);

}  // namespace caffe::fuzz
