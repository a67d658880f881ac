#include "caffe/solver/solver_weights.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glog/logging.h>

#include <algorithm>

#include "caffe/base/comma_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/net/trained_weights.hpp"

namespace caffe {

SolverWeights::SolverWeights(std::span<NetImpl* const> nets) {
  nets_.reserve(nets.size());
  for (const NetImpl* net : nets) nets_.emplace_back(net->graph());
  for (FilledParams& test : std::span(nets_).subspan(1)) {
    MarkSharedWeights(nets_.front().graph(), test);
  }
}

void SolverWeights::Start(const WeightsLists& lists) {
  Load(lists);
  if (!lists.empty()) {
    nets_.front().Judge(fmt::to_string(fmt::join(lists, " or ")), Unfilled::kWarn);
  }
  JudgeTestNets();
}

void SolverWeights::RefuseUnfilled(const WeightsLists& reserve) {
  response_ = Unfilled::kRefuse;
  const auto is_determined = [](const FilledParams& net) {
    return net.UndeterminedLayers().empty();
  };
  if (std::ranges::all_of(std::span(nets_).subspan(1), is_determined)) return;
  Load(reserve);
  JudgeTestNets();
}

void SolverWeights::Resume(const std::string& path) const {
  LoadWeightsFiles({path}, nets_.front().graph(), response_);
}

void SolverWeights::Load(const WeightsLists& lists) {
  for (const std::string& list : lists) {
    for (const std::string& path : SplitList(list)) {
      LOG(INFO) << "Finetuning from " << path;
      LoadWeightsFile(path, nets_);
    }
  }
}

void SolverWeights::JudgeTestNets() const {
  for (size_t net = 1; net < nets_.size(); ++net) {
    WithContext(fmt::format("test net #{}", net - 1),
                [&] { nets_[net].Judge("the training net or the solver's `weights`", response_); });
  }
}

}  // namespace caffe
