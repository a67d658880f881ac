#include "caffe/launcher.hpp"

#include <functional>
#include <mutex>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"

namespace caffe {
namespace {

/// A device keeps its kernels under names that must last as long as the process.
std::string_view LastingCopy(const std::string& name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>();
  const std::lock_guard lock(mutex);
  return *names.insert(name).first;
}

/// Stands for all the parameters of a kernel whose signature only its user knows.
struct AnyArguments {
  void Bind(Arguments& arguments) const { bind(arguments); }
  std::function<void(Arguments&)> bind;
};

}  // namespace

void Launcher::RunGroups(const KernelSource& source, const std::string& kernel, int groups,
                         int size, ArgumentList arguments) {
  if (groups < 0 || size < 0) {
    throw ConfigError("kernel {} cannot run {} groups of {} items", kernel, groups, size);
  }
  const std::span<const KernelArgument> list(arguments);
  const auto array_of = [](const KernelArgument& argument) -> Array& {
    Variable& variable = argument.blob_->variable();
    return argument.is_diff_ ? variable.diff() : variable.data();
  };
  // In a layer that works in place, a blob that is written is also one that is read.
  std::vector<Tensor> tensors(list.size());
  for (const auto kind : {KernelArgument::kRead, KernelArgument::kModify, KernelArgument::kWrite}) {
    for (size_t i = 0; i < list.size(); ++i) {
      if (list[i].kind_ != kind) continue;
      Array& array = array_of(list[i]);
      if (kind == KernelArgument::kRead) tensors[i] = array.Read(ctx_);
      if (kind == KernelArgument::kModify) tensors[i] = array.Modify(ctx_);
      if (kind == KernelArgument::kWrite) tensors[i] = array.Write(ctx_);
    }
  }

  const auto bind = [&](Arguments& bound) {
    for (size_t i = 0; i < list.size(); ++i) {
      switch (list[i].kind_) {
        case KernelArgument::kIndex:
          bound.AddIndex(static_cast<Index>(list[i].number_));
          break;
        case KernelArgument::kReal:
          bound.AddReal(list[i].number_);
          break;
        case KernelArgument::kRead:
          In(tensors[i]).Bind(bound);
          break;
        case KernelArgument::kWrite:
        case KernelArgument::kModify:
          Out(tensors[i]).Bind(bound);
          break;
        case KernelArgument::kFault:
          ctx_.DeclareFault(list[i].message_).Bind(bound);
      }
    }
  };
  const Kernel<AnyArguments> named(LastingCopy(source.file), LastingCopy(kernel));
  ctx_.Launch(named, Specialization(ctx_.real_type()).Replace(named.file, source.text),
              size == 0 ? Grid::Items(groups) : Grid::Groups(groups, size), {bind});
}

}  // namespace caffe
