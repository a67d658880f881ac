#pragma once

#include <gtest/gtest.h>

#include "caffe/settings.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace caffe::testing {

/// A test that runs in the mode that is its parameter, in an empty folder.
class ModeTest : public FileTest, public ::testing::WithParamInterface<Caffe::Brew> {
 protected:
  void SetUp() override {
    if (GetParam() == Caffe::GPU) REQUIRE_DEVICE();
    Caffe::set_mode(GetParam());
  }
  void TearDown() override { Caffe::set_mode(Caffe::CPU); }
};

}  // namespace caffe::testing

#define RUN_IN_BOTH_MODES(Suite)                          \
  INSTANTIATE_TEST_SUITE_P(                               \
      , Suite, ::testing::Values(Caffe::CPU, Caffe::GPU), \
      [](const auto& mode) { return mode.param == Caffe::CPU ? "Host" : "Device"; })
