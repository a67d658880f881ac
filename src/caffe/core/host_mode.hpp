#pragma once

namespace caffe {

/// While one lives, `Caffe::mode()` is CPU on its thread, and only there. Users' code that runs on
/// the host often chooses its branch by the mode.
class HostMode {
 public:
  HostMode();
  HostMode(const HostMode&) = delete;
  HostMode& operator=(const HostMode&) = delete;
  ~HostMode();
};

}  // namespace caffe
