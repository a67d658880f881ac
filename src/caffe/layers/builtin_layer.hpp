// What the library's own layers derive from. Each is untemplated, and has one Forward and one
// Backward for the host and every device.
#pragma once

#include <climits>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/core/cell.hpp"
#include "caffe/core/context.hpp"
#include "caffe/core/random.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/layers/blob_span.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

class LoweredLayer;

/// A layer's bottoms or tops.
class Blobs {
 public:
  Blobs(LayerBase::BlobSpan blobs) : blobs_(blobs) {}  // NOLINT(google-explicit-constructor)
  LayerBase::BlobSpan span() const { return blobs_; }
  int size() const { return static_cast<int>(blobs_.size()); }
  Variable& operator[](int index) const { return blobs_[index]->variable(); }

 private:
  LayerBase::BlobSpan blobs_;
};

/// For each bottom, whether its gradient is wanted.
using Flags = const std::vector<bool>&;

struct Arity {
  static constexpr Arity Exactly(int count) { return {count, count}; }
  static constexpr Arity AtLeast(int count) { return {count, INT_MAX}; }
  int min;
  int max;
};

/// What a net needs to know of a layer in order to wire and plan it.
struct LayerTraits {
  Arity bottoms = Arity::Exactly(1);
  Arity tops = Arity::Exactly(1);
  bool one_top_per_bottom = false;
  /// A top may be the same blob as its bottom. Otherwise that is an error.
  bool allows_in_place = false;
  /// Every top is the bottom's data under another name or shape.
  bool shares_bottom = false;
  /// The first top weighs 1 in the loss unless the prototxt says otherwise, and may be left out.
  bool is_loss = false;
  /// Bottoms from this one on (labels, indices) never get a gradient from `force_backward`.
  int first_bottom_without_gradient = INT_MAX;
  /// Whether Backward reads the data of the bottoms, and of the tops. What it keeps in saved()
  /// does not count. Data that no Backward reads is freed early.
  bool backward_reads_bottoms = true;
  bool backward_reads_tops = true;
  /// Reshape looks at values, or Forward changes the tops' shapes; so the layer is reshaped on
  /// every pass. Other layers are reshaped only when the shape of a bottom or a top has changed.
  bool shapes_depend_on_data = false;
  /// Parameters from this one on are frozen, or maintained by the layer itself, such as running
  /// statistics. Their `lr_mult` and `decay_mult` count as 0, whatever the prototxt says.
  int first_param_without_gradient = INT_MAX;
  /// Every host op that the layer calls honours its tensors' layout. Without this, the layer runs
  /// on the plain host in CPU mode, and sees only row-major tensors whatever it asks for.
  bool honours_layouts = false;
  /// The layer is a user's, and so which settings it reads is its own affair.
  bool is_plugin = false;
  /// The tops have the element type of the bottoms, if that is one type. Those that hold indices or
  /// settings do not count. `shares_bottom` implies this.
  bool keeps_element_type = false;
  /// Bottoms from this one on hold settings, such as a shape, which the layer's Reshape reads.
  int first_setting_bottom = INT_MAX;
  /// Two passes over the same bottoms may give different tops.
  bool is_random = false;
};

/// One thread at a time uses a layer. Its errors need not name it: the caller adds that.
class BuiltinLayer {
 public:
  /// `owner` is the public Layer, which holds the settings and the parameters.
  /// Subclasses read and check their settings here.
  BuiltinLayer(LayerBase& owner, const LayerTraits& traits) : owner_(owner), traits_(traits) {}
  BuiltinLayer(const BuiltinLayer&) = delete;
  BuiltinLayer& operator=(const BuiltinLayer&) = delete;
  virtual ~BuiltinLayer() = default;

  /// Calls SetUp, and throws if the layer came with more parameters than that declares.
  void RunSetUp(Blobs bottom, Blobs top);
  /// Calls Reshape. If a bottom has a new shape, drops what Forward saved for the old one.
  void RunReshape(Blobs bottom, Blobs top);
  virtual void Forward(Context& ctx, Blobs bottom, Blobs top) = 0;
  /// Overwrites the diffs of the chosen bottoms and adds to those of the parameters that learn.
  /// By default, throws if any gradient is wanted.
  virtual void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom);

  const LayerTraits& traits() const { return traits_; }
  /// Null for a layer with a Forward and a Backward of its own.
  virtual LoweredLayer* lowered() { return nullptr; }
  /// Whether Reshape gives the tops their values, so that passes leave the layer out.
  bool is_folded() const { return is_folded_; }

  /// The counters that a snapshot needs for the layer to go on as it would have: random keys,
  /// positions in data. Empty for a layer that has none.
  virtual std::vector<std::uint64_t> SaveProgress() const;
  /// Throws ConfigError, and changes nothing, for counters that this layer cannot have saved.
  virtual void RestoreProgress(std::span<const std::uint64_t> counters);

  LayerBase& owner() const { return owner_; }
  const LayerParameter& settings() const { return owner_.layer_param(); }
  Phase phase() const { return settings().phase(); }
  int num_params() const { return owner_.num_params(); }
  Variable& param(int index) const { return owner_.param(index).variable(); }
  /// Whether the gradient of a parameter is wanted.
  bool learns(int index) const { return owner_.param_propagate_down(index); }

  /// Frees what Forward kept for Backward.
  void DropSaved();

 protected:
  /// Called before the first Reshape: declares the parameters. A C++ program may call it again.
  virtual void SetUp(Blobs /*bottom*/, Blobs /*top*/) {}
  /// Checks the bottoms' shapes and shapes the tops. A top that aliases a bottom is shared here,
  /// and again in Forward.
  virtual void Reshape(Blobs bottom, Blobs top) = 0;
  /// Called once. Throws ConfigError for bottoms of types that the layer does not take.
  virtual ElementType TypeOfTop(int index, Blobs bottom) const;
  /// Called once, when the tops have their types. Returns what is_folded is to say.
  virtual bool ChooseHowToRun(Blobs /*bottom*/, Blobs /*top*/) { return false; }
  /// What RunReshape does, for a class that wraps the Reshape of its subclasses.
  virtual void Refit(Blobs bottom, Blobs top) { Reshape(bottom, top); }
  LayerTraits& mutable_traits() { return traits_; }

  /// Declares the next parameter and fills it. One that the layer has already is checked instead.
  void DeclareParam(const Shape& shape, const FillerParameter& filler);

  /// Keeps a tensor from Forward for Backward, under a small number of the layer's choice.
  void Save(int slot, const Tensor& tensor);
  /// Throws if no Forward has saved it.
  Tensor saved(int slot) const;

  /// A new stream of random numbers on each call, repeatable from the seed. A Forward that calls it
  /// is not replayed.
  RandomKey NextRandomKey();

 private:
  LayerBase& owner_;
  LayerTraits traits_;
  bool is_folded_ = false;
  int declared_params_ = 0;
  std::vector<Cell> saved_;
  std::vector<Shape> bottom_shapes_;  ///< As of the last Reshape.
  /// Drawn when the layer is made, so that it does not depend on which thread runs the layer.
  RandomKey random_key_ = DrawRandomKey();
  std::uint64_t keys_drawn_ = 0;
};

using BuiltinFactory = std::unique_ptr<BuiltinLayer> (*)(LayerBase& owner);

/// Makes `type` known to LayerRegistry, for float and double.
bool RegisterBuiltinLayer(const std::string& type, BuiltinFactory factory);
/// Null if there is none. A creator that a program registers under the same name does not count.
BuiltinFactory FindBuiltinLayer(const std::string& type);

/// Registers a class, constructed from `LayerBase&`, for layers of type "Type".
#define CAFFE_REGISTER_LAYER(Type, Class)                                                 \
  [[maybe_unused]] const bool k##Type##Registered =                                       \
      RegisterBuiltinLayer(#Type, [](LayerBase& owner) -> std::unique_ptr<BuiltinLayer> { \
        return std::make_unique<Class>(owner);                                            \
      })

}  // namespace caffe
