#include "caffe/graph/graph.hpp"

#include <utility>

namespace caffe::graph {
namespace {

std::vector<Id> IdsOf(const Values& values) {
  std::vector<Id> ids;
  ids.reserve(values.size());
  for (const Value& value : values) ids.push_back(value.id());
  return ids;
}

}  // namespace

Shape Value::shape() const { return (*graph_)[id_].shape; }

Value Graph::Add(Node node) {
  node.layer = layer_;
  nodes_.push_back(std::move(node));
  return {*this, size() - 1};
}

Values Graph::Call(std::shared_ptr<const Op> op, const Values& inputs,
                   const std::vector<Shape>& shapes) {
  Values results = {
      Add({.kind = Kind::kCall, .shape = shapes[0], .inputs = IdsOf(inputs), .op = std::move(op)})};
  for (int i = 1; i < std::ssize(shapes); ++i) {
    results.push_back(
        Add({.kind = Kind::kResult, .shape = shapes[i], .inputs = {results[0].id()}, .result = i}));
  }
  return results;
}

void Graph::Effect(std::shared_ptr<const Op> op, const Values& inputs) {
  Add({.kind = Kind::kEffect, .inputs = IdsOf(inputs), .op = std::move(op)});
}

Values Graph::ResultsOf(Id id) {
  Values results = {{*this, id}};
  for (Id next = id + 1; next < size() && nodes_[next].kind == Kind::kResult; ++next) {
    results.emplace_back(*this, next);
  }
  return results;
}

}  // namespace caffe::graph
