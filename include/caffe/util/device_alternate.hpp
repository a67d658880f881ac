// Lets a layer that was written with CUDA methods build without them. Forward_gpu and Backward_gpu
// are never called: on a device, such a layer runs its Forward_cpu and Backward_cpu.
#pragma once

#include <vector>

#include "caffe/error.hpp"

#define NO_GPU throw ::caffe::Error("a layer's CUDA code cannot run; use its _cpu methods")

#define STUB_GPU_FORWARD(classname, method)                                        \
  template <typename Dtype>                                                        \
  void classname<Dtype>::method##_gpu(const std::vector<::caffe::Blob<Dtype>*>&,   \
                                      const std::vector<::caffe::Blob<Dtype>*>&) { \
    NO_GPU;                                                                        \
  }

#define STUB_GPU_BACKWARD(classname, method)                                       \
  template <typename Dtype>                                                        \
  void classname<Dtype>::method##_gpu(const std::vector<::caffe::Blob<Dtype>*>&,   \
                                      const std::vector<bool>&,                    \
                                      const std::vector<::caffe::Blob<Dtype>*>&) { \
    NO_GPU;                                                                        \
  }

/// Defines the two methods that a class template declares.
#define STUB_GPU(classname)            \
  STUB_GPU_FORWARD(classname, Forward) \
  STUB_GPU_BACKWARD(classname, Backward)

// The rest is internal: it serves INSTANTIATE_CLASS.

/// Lets caffe::classname link and load when its two methods are defined only in a .cu file that
/// nobody compiles. The vtable still names them, and C++ cannot make the members of somebody else's
/// class weak, so this tells the assembler, in the names that the Itanium ABI gives them.
#define CAFFE_MAKE_GPU_METHODS_OPTIONAL(classname)                                      \
  [[gnu::used]] static void MakeGpuMethodsOptional##classname() {                       \
    asm(CAFFE_WEAK_GPU_METHODS(#classname, "f") CAFFE_WEAK_GPU_METHODS(#classname, "d") \
        :                                                                               \
        : "i"(sizeof(#classname) - 1));                                                 \
  }

// `dtype` is "f" or "d"; operand 0 is the length of the class's name.
#define CAFFE_WEAK_GPU_METHODS(name, dtype)              \
  CAFFE_WEAK_METHOD(name, dtype, "11Forward_gpu", "S9_") \
  CAFFE_WEAK_METHOD(name, dtype, "12Backward_gpu", "RKS2_IbSaIbEES9_")
#define CAFFE_WEAK_METHOD(name, dtype, method, later_parameters)                 \
  ".weak _ZN5caffe%c0" name "I" dtype "E" method "ERKSt6vectorIPNS_4BlobI" dtype \
  "EESaIS5_EE" later_parameters "\n"
