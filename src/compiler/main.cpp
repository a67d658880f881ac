#include <cstdlib>

#include "caffe/runtime/opencl/compiler_pool.hpp"

int main() {
  caffe::opencl::ServeCompilerPool();
  // The pool waits for this, and drivers are slow to close.
  std::quick_exit(0);
}
