#pragma once

#include <gtest/gtest.h>

#include <string>

#include "caffe/error.hpp"

namespace caffe::testing {

/// The message of the Error that `action` throws; empty if it throws none.
template <typename Action>
std::string ErrorOf(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace caffe::testing

#define EXPECT_ERROR(statement, text) \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, text, ::caffe::testing::ErrorOf([&] { statement; }))
