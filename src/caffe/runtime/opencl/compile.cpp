#include "caffe/runtime/opencl/compile.hpp"

#include "caffe/base/error.hpp"
#include "caffe/runtime/hidden_ptx.hpp"

namespace caffe::opencl {

Compiler::Result Compiler::Compile(const CompileJob& job, bool wants_binary) const {
  cl_int status = CL_SUCCESS;
  const cl::Program program(context_, job.source, false, &status);
  Check(status, "creating the program");
  Link(program, job.options);
  if (!wants_binary && !job.hides_ptx) return {program, ""};
  const auto binaries = program.getInfo<CL_PROGRAM_BINARIES>();
  std::string binary = binaries.empty() ? "" : std::string(binaries[0].begin(), binaries[0].end());
  if (!job.hides_ptx) return {program, binary};
  binary = UncoverPtx(std::move(binary));
  return {Load(binary), binary};
}

cl::Program Compiler::Load(const std::string& binary) const {
  cl_int status = CL_SUCCESS;
  cl::Program program(context_, {device_}, {{binary.begin(), binary.end()}}, nullptr, &status);
  Check(status, "loading the program");
  Link(program, "");
  return program;
}

void Compiler::Link(const cl::Program& program, const std::string& options) const {
  const cl_int status = program.build(std::vector{device_}, options.c_str());
  if (status != CL_SUCCESS) {
    throw DeviceError("the build failed: {}\n{}", DescribeStatus(status),
                      program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
}

}  // namespace caffe::opencl
