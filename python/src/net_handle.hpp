#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "caffe/net.hpp"
#include "net_lock.hpp"

namespace caffe::python {

/// The inside of caffe.Net: a net, and what must live as long as it runs.
struct NetHandle {
  NetHandle(shared_ptr<Net<float>> its_net, std::shared_ptr<NetLock> its_lock)
      : net_lock(std::move(its_lock)), net(std::move(its_net)) {
    net_lock->Add(net);
  }
  NetHandle(const NetHandle&) = delete;
  NetHandle& operator=(const NetHandle&) = delete;
  ~NetHandle() = default;

  std::shared_ptr<NetLock> net_lock;
  std::vector<std::unique_ptr<Net<float>::Callback>> callbacks;
  /// What each MemoryData layer reads, by the layer's position.
  std::map<int, std::pair<pybind11::buffer_info, pybind11::buffer_info>> input_arrays;
  shared_ptr<Net<float>> net;
};

/// For the net that `make` returns, which runs without the GIL.
std::unique_ptr<NetHandle> HandleOfNew(const std::function<std::unique_ptr<Net<float>>()>& make);

void BindNet(pybind11::module_& module);

}  // namespace caffe::python
