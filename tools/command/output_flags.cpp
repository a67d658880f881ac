#include "output_flags.hpp"

#include "caffe/base/comma_list.hpp"
#include "caffe/io/input_files.hpp"
#include "command.hpp"
#include "model_flags.hpp"
#include "net_flags.hpp"

DEFINE_string(output, "", "The file or the folder to write. An extension chooses the format.");
DEFINE_string(json, "", "Writes the results to this file, as JSON.");
DEFINE_string(trace, "", "Writes a timeline of one pass to this file, for ui.perfetto.dev.");

namespace caffe::tools {
namespace {

/// -metrics needs no such care: it takes only a file of metrics, which no command that has it
/// reads.
std::vector<std::string> NamedOutputs() { return {FLAGS_output, FLAGS_json, FLAGS_trace}; }

void RequireOutputsSpare(const std::string& input) {
  for (const std::string& output : NamedOutputs()) io::RequireNotInput(output, input);
}

}  // namespace

void RequireOutputsSpareArguments(const std::vector<std::string>& plugins) {
  for (const std::vector<std::string>& paths :
       {std::vector{FLAGS_model, FLAGS_labels}, SplitList(FLAGS_weights), plugins, Operands()}) {
    for (const std::string& path : paths) RequireOutputsSpare(path);
  }
}

void RequireOutputsSpareDataOf(const NetParameter& model) {
  for (const std::string& output : NamedOutputs()) io::RequireNotInputOf(output, model);
  for (const LayerParameter& layer : model.layer()) {
    RequireOutputsSpare(layer.hdf5_output_param().file_name());
  }
}

}  // namespace caffe::tools
