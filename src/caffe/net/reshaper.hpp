#pragma once

#include <cstddef>
#include <vector>

#include "caffe/layers/fusion_role.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

/// What a layer is to the passes with its present shapes. Only built-in layers over blobs that have
/// channels can be fused.
FusionRole RoleOf(const Node& node);

/// For each blob, the earliest blob whose data it shares, or else itself. Diffs are not shared.
using AliasRoots = std::vector<int>;

/// Reshapes layers when they need it, and notices when that makes plans invalid.
class Reshaper {
 public:
  explicit Reshaper(const NetGraph& graph);

  /// Whether the layer's shapes are known only once the layers before it have run.
  bool depends_on_data(int layer) const { return layer >= first_dynamic_layer_; }

  /// Returns whether plans still hold. They depend on the layers' roles and on which tops alias
  /// their bottoms, but not on extents.
  [[nodiscard]] bool Reshape(int layer);
  /// Skips a built-in layer whose blobs have the shapes that it last saw.
  [[nodiscard]] bool ReshapeIfNeeded(int layer);

  /// As each layer's last Reshape left them. The arrays themselves cannot tell: a blob that has
  /// grown is shared again only when its reader is reshaped.
  AliasRoots FindAliasRoots() const;

 private:
  struct Structure {
    size_t role = 0;
    /// For each top, whether it shares the first bottom's data.
    std::vector<bool> aliases;

    bool operator==(const Structure&) const = default;
  };
  struct LastSeen {
    bool is_dynamic = false;
    /// Of the bottoms, then the tops. Empty after a failed Reshape.
    std::vector<Shape> shapes;
    Structure structure;
  };

  bool IsUpToDate(int layer) const;
  void Record(int layer);

  const NetGraph& graph_;
  std::vector<LastSeen> seen_;
  int first_dynamic_layer_;
};

}  // namespace caffe
