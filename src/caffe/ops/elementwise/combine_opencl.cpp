#include <algorithm>
#include <vector>

#include "caffe/ops/elementwise/combine.hpp"

namespace caffe::ops {
namespace {

constexpr size_t kTermsPerLaunch = 6;

/// The kernel's six TERM parameters. Those that are not used get a null pointer.
struct TermArguments {
  void Bind(Arguments& arguments) const {
    const Term unused;
    for (size_t i = 0; i < kTermsPerLaunch; ++i) {
      const Term& term = i < terms.size() ? terms[i] : unused;
      In(term.values).Bind(arguments);
      arguments.AddReal(term.weight);
    }
  }
  std::span<const Term> terms;
};

constexpr std::string_view kCombineFile = "ops/elementwise/combine.cl";
constexpr Kernel<Index, TermArguments, Out> kCombine{kCombineFile, "combine"};
constexpr Kernel<Index, In, In, In, Out, Out> kClaimGradient{kCombineFile, "claim_gradient"};

Specialization SpecializeCombine(DataType type, Index width, Combination how, Index terms) {
  return Specialization(type)
      .Define("WIDTH", width)
      .Define("COMBINATION", static_cast<Index>(how))
      .Define("TERMS", terms);
}

void LaunchCombine(Context& ctx, Combination how, std::span<const Term> terms, const Tensor& y) {
  Index width = VectorWidth(y.count(), {y});
  for (const Term& term : terms) width = VectorWidth(width, {y, term.values});
  const Index vectors = y.count() / width;
  ctx.Launch(kCombine, SpecializeCombine(y.type(), width, how, std::ssize(terms)),
             Grid::Items(vectors), vectors, TermArguments{terms}, y);
}

}  // namespace

void Combine(Context& ctx, Combination how, std::span<const Term> terms, const Tensor& y) {
  if (ctx.on_host()) return host::Combine(how, terms, y);
  std::vector<Term> batch;
  for (const Term& term : terms) {
    if (batch.size() == kTermsPerLaunch) {
      LaunchCombine(ctx, how, batch, y);
      batch = {Term{y}};
    }
    batch.push_back(term);
  }
  LaunchCombine(ctx, how, batch, y);
}

void ClaimGradient(Context& ctx, const Tensor& x, const Tensor& y, const Tensor& dy,
                   const Tensor& dx, const Tensor& rest) {
  if (ctx.on_host()) return host::ClaimGradient(x, y, dy, dx, rest);
  const Index width = VectorWidth(x.count(), {x, y, dy, dx, rest});
  const Index vectors = x.count() / width;
  // The kernel ignores the last two settings. With the forward pass's usual ones, both share a
  // program.
  ctx.Launch(kClaimGradient, SpecializeCombine(x.type(), width, Combination::kMaximum, 2),
             Grid::Items(vectors), vectors, x, y, dy, dx, rest);
}

}  // namespace caffe::ops
