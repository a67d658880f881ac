#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "caffe/tuning/search.hpp"

namespace caffe::tuning {

/// Runs a search that holds up a pass which somebody is waiting for: within tight limits, and with
/// a progress bar. Does nothing within another search, or once a process has spent too long on
/// such. `problem` is for the log.
std::optional<Result> SearchOnFirstUse(
    const Context& ctx, std::string_view problem,
    const std::function<std::optional<Result>(const SearchLimits&)>& search);

}  // namespace caffe::tuning
