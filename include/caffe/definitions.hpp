// The integer types of OpenCL Caffe, as its default build has them.
#pragma once

using int_tp = int;
using uint_tp = unsigned int;
using int_tpc = int;
using uint_tpc = unsigned int;
