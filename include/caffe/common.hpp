// The settings of a run, and the names that code written for Caffe expects in namespace caffe.
#pragma once

#include <gflags/gflags.h>

#include <algorithm>
#include <boost/shared_ptr.hpp>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "caffe/definitions.hpp"
#include "caffe/device.hpp"
#include "caffe/error.hpp"
#include "caffe/settings.hpp"
#include "caffe/util/check.hpp"
#include "caffe/util/device_alternate.hpp"

#define STRINGIFY(text) #text
#define AS_STRING(macro) STRINGIFY(macro)

#define DISABLE_COPY_AND_ASSIGN(classname) \
 private:                                  \
  classname(const classname&) = delete;    \
  classname& operator=(const classname&) = delete

#define INSTANTIATE_CLASS(classname)         \
  CAFFE_MAKE_GPU_METHODS_OPTIONAL(classname) \
  template class classname<float>;           \
  template class classname<double>

#define NOT_IMPLEMENTED \
  throw ::caffe::Error(std::string(__PRETTY_FUNCTION__) + " is not implemented")

namespace cv {
class Mat;
}

namespace caffe {

using boost::shared_ptr;
using std::fstream;
using std::ios;
using std::isinf;
using std::isnan;
using std::iterator;
using std::make_pair;
using std::map;
using std::ostringstream;
using std::pair;
using std::set;
using std::string;
using std::stringstream;
using std::vector;

/// Parses gflags' flags out of the arguments and starts glog.
void GlobalInit(int* argc, char*** argv);

}  // namespace caffe
