#include "caffe/runtime/hidden_ptx.hpp"

#include "caffe/base/error.hpp"

namespace caffe {

bool HidesPtx(const Specialization& specialization) {
  return specialization.options().find(kHidesPtx) != std::string::npos;
}

std::string UncoverPtx(std::string binary) {
  constexpr std::string_view kMark = "//sm_90a ";
  constexpr std::string_view kTarget = ".target sm_90";
  const size_t target = binary.find(kTarget);
  if (target == std::string::npos) throw DeviceError("the driver's binary is not PTX for sm_90");
  size_t at = binary.find(kMark);
  if (at == std::string::npos) {
    throw DeviceError("the driver has stripped the comments that hold Hopper's instructions");
  }

  for (; at != std::string::npos; at = binary.find(kMark, at)) {
    binary.replace(at, kMark.size(), kMark.size(), ' ');
    if (binary[at + kMark.size()] != '.') continue;
    const size_t body = binary.find("\n{", binary.rfind(".entry", at));
    if (body > at) throw DeviceError("the driver's binary has a directive outside any kernel");
    const std::string directive = binary.substr(at, binary.find('\n', at) - at);
    binary.erase(at, directive.size()).insert(body, '\n' + directive);
  }
  if (binary[target + kTarget.size()] != 'a') binary.insert(target + kTarget.size(), 1, 'a');
  return binary;
}

}  // namespace caffe
