#include "caffe/runtime/opencl/kernel_store.hpp"

#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/runtime/hidden_ptx.hpp"
#include "caffe/runtime/kernel_files.hpp"
#include "caffe/runtime/vendor_features.hpp"

namespace caffe::opencl {

KernelStore::KernelStore(cl::Context context, cl::Device device, const DeviceInfo& info)
    : compiler_(std::move(context), std::move(device)),
      info_(info),
      pool_(info, cache_.is_on() ? CompilerPool::SizeFor(info) : 0,
            CompilerPool::InstalledProgram()) {}

const BuiltKernel& KernelStore::Get(const KernelName& name, const Specialization& specialization) {
  const std::string key = specialization.ProgramKey(name.file);
  Program& program = [&]() -> Program& {
    const std::lock_guard lock(mutex_);
    return programs_[key];
  }();

  const std::lock_guard lock(program.mutex);
  const auto [entry, is_new] = program.kernels.try_emplace(name.name);
  BuiltKernel& built = entry->second;
  if (!is_new) return built;
  try {
    if (program.program() == nullptr) program.program = Build(name.file, specialization);
    if (name.name.empty()) return built;
    cl_int status = CL_SUCCESS;
    built.program = program.program;
    built.kernel = cl::Kernel(program.program, std::string(name.name).c_str(), &status);
    Check(status, "creating the kernel");
    built.max_group_size = static_cast<Index>(
        built.kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(compiler_.device()));
    // NVIDIA reports 256 even for a kernel that requires, and was compiled for, more.
    const auto required =
        built.kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(compiler_.device());
    if (info_.vendor == Vendor::kNvidia && required[0] != 0) {
      built.max_group_size = static_cast<Index>(required[0] * required[1] * required[2]);
    }
  } catch (const Error& error) {
    built.failure = fmt::format("kernel {} of {} ({}{}) on {}: {}", name.name, name.file,
                                NameOf(specialization.type()), specialization.options(), info_.name,
                                error.what());
  }
  return built;
}

bool KernelStore::Has(const KernelName& name, const Specialization& specialization) {
  std::unique_lock lock(mutex_);
  const auto found = programs_.find(specialization.ProgramKey(name.file));
  if (found == programs_.end()) return false;
  Program& program = found->second;
  lock.unlock();
  const std::lock_guard program_lock(program.mutex);
  return program.kernels.contains(name.name);
}

cl::Program KernelStore::Build(std::string_view file, const Specialization& specialization) {
  if (!info_.Supports(specialization.type())) {
    throw DeviceError("the device has no double precision. Use float, or CPU mode.");
  }
  const std::string source = AssembleProgram(file, specialization);
  const std::string options = CompilerOptions(info_, specialization);
  const std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}", info_.platform, info_.name, info_.driver, options, source);
  if (const auto binary = cache_.Find(key)) {
    try {
      cl::Program program = compiler_.Load(*binary);
      ++loaded_;
      return program;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the entry is rebuilt below.
    }
  }
  const auto [program, binary] = Compile({source, options, HidesPtx(specialization)});
  ++compiled_;
  cache_.Store(key, binary);
  return program;
}

Compiler::Result KernelStore::Compile(const CompileJob& job) {
  const std::unique_lock is_first(compiling_, std::try_to_lock);
  if (const std::optional<std::string> binary = is_first ? std::nullopt : pool_.Compile(job)) {
    return {compiler_.Load(*binary), *binary};
  }
  return compiler_.Compile(job, cache_.is_on());
}

}  // namespace caffe::opencl
