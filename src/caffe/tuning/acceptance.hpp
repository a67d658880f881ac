// A choice that wins alone can lose in a pass, where caches and clocks are in another state.
#pragma once

#include <cstddef>
#include <functional>

namespace caffe::tuning {

/// Leaves switched on only those of `count` changes that make the pass no slower. `time_pass` times
/// it with the changes as they are switched. They are tried together, and then by halves.
void KeepChangesThatHelp(size_t count, const std::function<void(size_t change, bool is_on)>& set,
                         const std::function<double()>& time_pass);

}  // namespace caffe::tuning
