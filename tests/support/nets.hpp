// Writes, builds and inspects small nets.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "caffe/net.hpp"
#include "caffe/net/net_impl.hpp"
#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {

/// Prototxt for one layer. `bottoms` and `tops` are names with spaces between them.
std::string LayerText(std::string_view name, std::string_view type, std::string_view bottoms,
                      std::string_view tops, std::string_view settings = "");
std::string InputText(std::string_view name, const Shape& shape);
/// An InnerProduct with four outputs, whose top has the layer's name.
std::string DenseText(std::string_view name, std::string_view bottom,
                      std::string_view settings = "");

/// A net from "test.prototxt", whose inputs and parameters have the same random values every time.
/// Parameters of layers that normalise or scale are positive.
std::unique_ptr<Net<float>> MakeNet(const std::string& text, Phase phase = TRAIN);

inline Values ValuesOf(const Array& array) { return ValuesOf(array.ReadHost()); }
Variable& BlobOf(const Net<float>& net, const std::string& name);
void FillRandomly(Array& array, std::uint64_t seed, double low = -1, double high = 1);

}  // namespace caffe::testing
