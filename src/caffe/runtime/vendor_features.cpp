#include "caffe/runtime/vendor_features.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

namespace caffe {

bool AllowsVendorFeatures() {
  const char* setting = std::getenv("CAFFE_VENDOR_FEATURES");
  return setting == nullptr || std::string_view(setting) != "0";
}

bool OverlapsQueues(const DeviceInfo& device) { return device.ptx_arch > 0; }

int AmdArchOf(const DeviceInfo& device) {
  constexpr std::string_view kPrefix = "gfx";
  const std::string& name = device.name;
  if (!device.platform.starts_with("AMD") || !name.starts_with(kPrefix)) return 0;
  int arch = 0;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), arch, 16);
  return arch;
}

std::string CompilerOptions(const DeviceInfo& device, const Specialization& specialization) {
  // Drivers print warnings to the user's terminal, hence -w.
  std::string options = fmt::format("-cl-std=CL1.2 -w -DSTORE_TYPE={} -DPTX_ARCH={}{}",
                                    static_cast<int>(specialization.type()), device.ptx_arch,
                                    specialization.options());
  if (device.platform == "rusticl") options += " -DRUSTICL=1";
  if (options.find(kLargeRegisterFile) != std::string::npos) {
    options += " -cl-intel-256-GRF-per-thread";
  }
  if (AmdArchOf(device) != 0 && options.find(kMayFlushFloats) != std::string::npos) {
    options += " -cl-denorms-are-zero";
  }
  return options;
}

}  // namespace caffe
