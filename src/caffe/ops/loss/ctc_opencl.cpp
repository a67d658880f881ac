#include "caffe/ops/loss/ctc.hpp"

namespace caffe::ops {
namespace {

/// Kernels receive CTC_PARAMETERS.
struct CtcArguments {
  void Bind(Arguments& arguments) const {
    for (const Index extent : {problem.steps(), problem.samples(), problem.labels.classes,
                               problem.room(), problem.blank}) {
      arguments.AddIndex(extent);
    }
    In(problem.scores).Bind(arguments);
    In(problem.normalizers).Bind(arguments);
  }
  const CtcProblem& problem;
};

constexpr std::string_view kCtcFile = "ops/loss/ctc.cl";
constexpr Kernel<CtcArguments, Labels, Fault, Out> kSpellLabels{kCtcFile, "spell_labels"};
constexpr Kernel<CtcArguments, In, Out> kSumPaths{kCtcFile, "sum_paths"};
constexpr Kernel<CtcArguments, In, In, Out, Tally> kCtcLoss{kCtcFile, "ctc_loss"};
constexpr Kernel<CtcArguments, In, In, In, In, Out> kCtcLossGradient{kCtcFile, "ctc_loss_gradient"};

/// GROUP in the kernels.
constexpr Index kCtcGroup = 64;

}  // namespace

CtcPaths CtcLoss(Context& ctx, const CtcProblem& problem, const Mean& loss) {
  const Index samples = problem.samples();
  const Index sweeps = ctx.backward_follows ? 2 : 1;
  const DataType type = problem.scores.type();
  CtcPaths paths{ctx.Allocate({samples, problem.room() + 1}, DataType::kInt32),
                 ctx.Allocate({sweeps, samples, problem.steps(), problem.states()}, type),
                 ctx.Allocate({samples}, type)};
  const Fault fault = problem.labels.OutOfRange(ctx);
  if (ctx.on_host()) {
    host::CtcLoss(problem, fault, paths, loss);
    return paths;
  }
  const CtcArguments shared{problem};
  ctx.Launch(kSpellLabels, Specialization(type), Grid::Items(samples), shared, problem.labels,
             fault, paths.spellings);
  ctx.Launch(kSumPaths, Specialization(type), Grid::Groups(sweeps * samples, kCtcGroup), shared,
             paths.spellings, paths.sums);
  Tally::Run(ctx, kCtcLoss, samples, loss, shared, paths.spellings, paths.sums, paths.totals);
  return paths;
}

void CtcLossGradient(Context& ctx, const CtcProblem& problem, const CtcPaths& paths,
                     const Tensor& weight, const Tensor& dx) {
  if (ctx.on_host()) return host::CtcLossGradient(problem, paths, weight, dx);
  ctx.Launch(kCtcLossGradient, Specialization(dx.type()),
             Grid::Groups(problem.steps() * problem.samples(), kCtcGroup), {problem},
             paths.spellings, paths.sums, paths.totals, weight, dx);
}

}  // namespace caffe::ops
