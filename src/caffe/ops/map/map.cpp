#include "caffe/ops/map/map.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/map/map_backends.hpp"

namespace caffe::ops {
namespace {

bool GoesByElement(Role role) { return role == Role::kElements || role == Role::kMask; }

/// Whether an operand cannot be taken as one long row.
template <typename Operand>
bool KnowsItsRows(const Operand& operand) {
  return operand.role == Role::kMask || !operand.tensor.is_dense();
}

void LayOutDomain(const MapDomain& domain, MapCall& call) {
  constexpr Index kLongestFlatRow = 128;
  const Shape& shape = domain.shape;
  AxisSpan span = domain.channels;
  if (span.empty() && (std::ranges::any_of(call.inputs, KnowsItsRows<MapInput>) ||
                       std::ranges::any_of(call.outputs, KnowsItsRows<MapOutput>))) {
    span = {1, 2};
  }
  const Index inner = shape.count(span.last);
  if (span.empty()) {
    call.columns = std::gcd(shape.count(), kLongestFlatRow);
    call.run = shape.count() / call.columns;
  } else if (span.last == 2 && (call.format.layout == Layout::kChannelsLast || inner == 1)) {
    call.columns = shape[1];
    call.planes = shape.count(span.first, 1);
    call.samples = shape.count(0, span.first);
    call.run = call.samples * inner;
  } else if (inner == 1) {
    call.columns = shape.count(span.first, span.last);
    call.run = shape.count(0, span.first);
  } else {
    call.outer = shape.count(0, span.first);
    call.planes = shape.count(span.first, span.last);
    call.run = inner;
  }
}

void SortTerms(MapCall& call) {
  std::vector<bool> is_read(call.formula.size());
  for (const Formula::Term& term : call.formula.terms) {
    const bool varies = term.kind == Formula::Kind::kInput
                            ? GoesByElement(call.inputs[term.input].role)
                            : std::ranges::any_of(term.arguments, [&](int argument) {
                                return argument >= 0 && call.varies[argument];
                              });
    call.varies.push_back(varies);
    for (const int argument : term.arguments) {
      if (varies && argument >= 0) is_read[argument] = true;
    }
  }
  for (const MapOutput& output : call.outputs) {
    if (output.role != Role::kChannels) call.visits_elements = is_read[output.term] = true;
  }
  for (int term = 0; term < call.formula.size(); ++term) {
    const bool is_constant = call.formula.terms[term].kind == Formula::Kind::kConstant;
    if (is_read[term] && !call.varies[term] && !is_constant) call.channel_terms.push_back(term);
  }
}

/// Leaves only the outputs that go by channel to be worked out.
void SettleEmptyOutputs(const Context& ctx, MapCall& call) {
  for (MapOutput& output : call.outputs) {
    if (output.role == Role::kMask) output.tensor = ctx.Allocate({0}, DataType::kUint8);
    if (output.role != Role::kPartialSums) continue;
    output.tensor = ctx.Allocate({1, output.count}, RealTypeOf(call.format.type));
    Fill(ctx, output.tensor, 0);
  }
  call.visits_elements = false;
}

}  // namespace

void Map(const Context& ctx, const MapDomain& domain, const Formula& formula,
         std::span<const MapInput> inputs, std::span<MapOutput> outputs) {
  MapCall call{formula, inputs, outputs, domain.format};
  if (ctx.on_plain_host()) call.format.layout = Layout::kRowMajor;
  LayOutDomain(domain, call);
  SortTerms(call);
  if (call.count() == 0) SettleEmptyOutputs(ctx, call);
  if (call.channels() == 0) return;
  ctx.on_host() ? MapOnHost(ctx, call) : MapOnDevice(ctx, call);
}

Tensor Dense(const Context& ctx, const Tensor& tensor) {
  if (tensor.is_dense()) return tensor;
  Formula copy;
  const MapInput input{Role::kElements, tensor};
  MapOutput output{Role::kElements, copy.Input(0), ctx.AllocateLike(tensor)};
  Map(ctx, {tensor.shape(), tensor.format()}, copy, {&input, 1}, {&output, 1});
  return output.tensor;
}

}  // namespace caffe::ops
