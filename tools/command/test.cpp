// caffe test
#include <fmt/format.h>

#include "../terminal_progress.hpp"
#include "caffe/solver/scores.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "net_flags.hpp"
#include "test_batches.hpp"

DEFINE_string(ap_version, "Integral",
              "For a detector's average precision: Integral, MaxIntegral or 11point.");

namespace caffe::tools {
namespace {

void Test() {
  const NetParameter model = ReadModel(TEST);
  if (!HasWeights()) RequiredFlag("weights", FLAGS_weights);
  const int iterations = NamedIterations();
  const ops::PrecisionAverage average = ParseApVersion(FLAGS_ap_version);
  ChooseDevice();
  const std::unique_ptr<Net<float>> net = BuildModel(model);

  TestBatches batches(net->impl(), iterations);
  if (!IsFlagGiven("iterations")) batches.CoverTestSetOnce();
  LOG(INFO) << "Running for " << batches.count() << " iterations.";
  TerminalProgress progress;
  Evaluation evaluation(net->impl(), average);
  for (Index batch = 0; batch < batches.count(); ++batch) {
    progress.ShowCount(batch, batches.count(), "batches");
    for (const Score& score : batches.RunNext(evaluation)) {
      const ProgressLines of_batches;
      LOG(INFO) << fmt::format("Batch {}, {} = {:g}", batch, score.name, score.value);
    }
  }
  LOG(INFO) << fmt::format("Loss: {:g}", evaluation.MeanLoss());
  evaluation.detections().LogClasses();
  for (const Score& score : evaluation.MeanScores()) LOG(INFO) << score.ToString();
}

}  // namespace

Command TestCommand() {
  return {"test",
          "Scores trained weights: the mean of each output over the test set.",
          "-model FILE -weights FILE [-gpu N] [-iterations N]",
          {"model", "weights", "gpu", "precision", "engine", "threads", "iterations", "level",
           "stage", "ap_version", "plugin"},
          Test,
          "caffe test -model train_val.prototxt -weights net_iter_10000.caffemodel -gpu 0"};
}

}  // namespace caffe::tools
