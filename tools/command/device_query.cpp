// caffe device_query
#include "caffe/base/error.hpp"
#include "caffe/ops/conv/matrix_unit/units.hpp"
#include "caffe/tuning/gpu_family.hpp"
#include "command.hpp"
#include "device_description.hpp"
#include "device_flags.hpp"

namespace caffe::tools {
namespace {

void QueryDevices() {
  if (FLAGS_gpu.empty() || FLAGS_gpu == "all") {
    if (ListDevices().empty()) throw DeviceError("{}", NoDeviceAdvice());
    for (const DeviceInfo& device : ListDevices()) fmt::print("{}", DescribeDevice(device));
    return;
  }
  for (const int number : NamedDevices()) {
    fmt::print("{}", DescribeDevice(OpenDevice(number).info()));
  }
}

}  // namespace

std::string DescribeDevice(const DeviceInfo& device) {
  std::string text = fmt::format("Device {}: {}\n", device.number, device.name);
  const auto row = [&](std::string_view label, const auto& value) {
    text += fmt::format("  {:<20}{}\n", label, value);
  };
  const auto mebibytes = [](Index bytes) { return fmt::format("{} MiB", bytes >> 20); };
  row("Is a GPU", device.is_gpu ? "yes" : "no");
  row("Platform", device.platform);
  row("Driver", device.driver);
  row("OpenCL version", device.opencl_version);
  row("Compute units", device.compute_units);
  row("Global memory", mebibytes(device.global_bytes));
  row("Largest buffer", mebibytes(device.max_allocation_bytes));
  row("Local memory", fmt::format("{} KiB", device.local_bytes >> 10));
  row("Largest work-group", device.max_group_size);
  row("Double precision", device.has_double ? "yes" : "no");
  if (device.ptx_arch != 0) row("Inline PTX", fmt::format("sm_{}", device.ptx_arch));
  const auto* unit = ops::matrix_unit::UnitOf(device, DataType::kHalf);
  if (unit != nullptr && !unit->rounds_products()) row("Matrix unit", unit->name);
  row("Defaults", tuning::DescribeDefaults(device));
  return text;
}

Command DeviceQueryCommand() {
  return {"device_query", "Describes the OpenCL devices.", "[-gpu N]", {"gpu"},
          QueryDevices,   "caffe device_query -gpu 0"};
}

}  // namespace caffe::tools
