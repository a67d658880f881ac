// The forms in which `caffe time` reports a measurement.
#pragma once

#include <string>

#include "measurement.hpp"

namespace caffe::tools {

/// Prints a table of the plan's steps and, on a device, one of its kernels, to standard output.
void PrintTables(const Measurement& measurement);

/// Logs the means, in Caffe's words where it has some.
void LogSummary(const Measurement& measurement);

std::string SummaryJson(const Measurement& measurement);

/// The traced pass in the Trace Event format, which Perfetto and chrome://tracing open.
std::string TimelineJson(const Measurement& measurement);

}  // namespace caffe::tools
