#include "output_flags.hpp"

#include "../own_input.hpp"
#include "caffe/solver/solver_settings.hpp"
#include "command.hpp"
#include "model_flags.hpp"

DEFINE_string(output, "", "The file or the folder to write. An extension chooses the format.");

namespace caffe::tools {
namespace {

/// -metrics needs no such care: it takes only a file of metrics, which no command that has it
/// reads.
void RequireOutputsSpare(const std::string& input) {
  for (const char* flag : {"output", "json", "trace"}) {
    RequireNotInput(gflags::GetCommandLineFlagInfoOrDie(flag).current_value, input);
  }
}

}  // namespace

void RequireOutputsSpareArguments(const std::vector<std::string>& plugins) {
  for (const std::vector<std::string>& paths :
       {std::vector{FLAGS_model, FLAGS_labels}, SplitList(FLAGS_weights), plugins, Operands()}) {
    for (const std::string& path : paths) RequireOutputsSpare(path);
  }
}

void RequireOutputsSpareDataOf(const NetParameter& model) {
  for (const LayerParameter& layer : model.layer()) {
    for (const std::string& path :
         {layer.data_param().source(), layer.image_data_param().source(),
          layer.window_data_param().source(), layer.hdf5_data_param().source(),
          layer.infogain_loss_param().source(), layer.transform_param().mean_file(),
          layer.hdf5_output_param().file_name()}) {
      RequireOutputsSpare(path);
    }
  }
}

}  // namespace caffe::tools
