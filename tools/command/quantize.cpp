// caffe quantize
#include <filesystem>
#include <iostream>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/comma_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/io/input_files.hpp"
#include "caffe/model/int8/quantizer.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/trained_weights.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "model_flags.hpp"
#include "output_flags.hpp"

DECLARE_string(data);
DEFINE_uint32(samples, 128, "The most pictures that choose the scales.");
DEFINE_uint32(test_samples, 1000, "The most other pictures that the report is about.");
DEFINE_double(tolerance, 0.1, "The largest relative change of the outputs.");
DEFINE_string(float_layers, "", "Layers to leave in floating point, with commas between them.");

namespace caffe::tools {
namespace {

double PercentOf(Index part, Index whole) {
  return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

void PrintQuantizerReport(const int8::QuantizerReport& report) {
  std::cout << fmt::format("{} of {} layers with weights are in int8, calibrated on {} pictures.\n",
                           report.int8_layers, report.int8_layers + std::ssize(report.float_layers),
                           report.samples);
  for (const auto& [name, change] : report.float_layers) {
    std::cout << fmt::format(
        "  {} stays in floating point{}\n", AsField(name),
        change ? fmt::format(": alone, it changes the outputs by {:.2f}%", 100 * *change) : "");
  }
  std::cout << fmt::format("On {} other pictures:\n  change of the outputs  {:.2f}%\n",
                           report.test_samples, 100 * report.change);
  if (!report.agreements) return;
  std::cout << fmt::format("  same best class        {:.2f}%\n",
                           PercentOf(*report.agreements, report.test_samples));
  if (report.labelled == 0) return;
  std::cout << fmt::format("  accuracy               {:.2f}% in floating point, {:.2f}% in int8\n",
                           PercentOf(report.right_in_float, report.labelled),
                           PercentOf(report.right_in_int8, report.labelled));
}

void QuantizeModel() {
  const std::string& output = RequiredFlag("output", FLAGS_output);
  if (!output.ends_with(".caffemodel")) {
    throw ConfigError("{}: the name must end in .caffemodel. `caffe export` makes ONNX of that",
                      output);
  }
  if (FLAGS_samples < 1 || FLAGS_test_samples < 1 || !(FLAGS_tolerance > 0)) {
    throw ConfigError("-samples, -test_samples and -tolerance must all be above 0");
  }
  io::RequireNotInput(output, RequiredFlag("data", FLAGS_data));
  CheckWritable(output);
  ChooseDevice();
  const std::unique_ptr<Net<float>> trained = BuildTrainedNet(ReadNamedModel());
  DescribeByFlags(*trained);
  const auto [net, report] =
      int8::Quantize(*trained, {FLAGS_data, FLAGS_samples, FLAGS_test_samples, FLAGS_tolerance,
                                SplitList(FLAGS_float_layers)});
  SaveWeightsFile(net->impl().graph(), output);
  PrintQuantizerReport(report);
  Index float_bytes = 0;
  for (const Blob<float>* param : trained->learnable_params()) {
    float_bytes += param->count() * SizeOf(DataType::kFloat);
  }
  const auto bytes = static_cast<Index>(std::filesystem::file_size(output));
  std::cout << fmt::format("Wrote {}: {:.3g} MB, {:.0f}% of the weights in floating point.\n",
                           output, static_cast<double>(bytes) / 1e6, PercentOf(bytes, float_bytes));
}

}  // namespace

Command QuantizeCommand() {
  return {"quantize",
          "Turns a trained net into one in int8, and reports what that changes.",
          "-weights FILE [-model FILE] -data FOLDER_OR_DB -output FILE.caffemodel",
          {"weights", "model", "data", "output", "samples", "test_samples", "tolerance",
           "float_layers", "labels", "rgb", "mean", "scale", "std", "short_side", "gpu", "threads",
           "level", "stage", "plugin"},
          QuantizeModel,
          "caffe quantize -weights tuned/best.caffemodel -data pictures -output int8.caffemodel"};
}

}  // namespace caffe::tools
