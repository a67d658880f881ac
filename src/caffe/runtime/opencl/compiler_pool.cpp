#include "caffe/runtime/opencl/compiler_pool.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "caffe/base/error.hpp"
#include "caffe/base/library_folder.hpp"

namespace caffe::opencl {
namespace {

// A message is its size and its bytes. A pool sends the device's number and name, and then for each
// job three messages. The answer is the binary.

bool SendMessage(int socket, std::string_view message) {
  const size_t size = message.size();
  std::string bytes(reinterpret_cast<const char*>(&size), sizeof(size));
  bytes += message;
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent <= 0) return false;
    rest.remove_prefix(sent);
  }
  return true;
}

bool ReceiveBytes(int socket, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t received = TEMP_FAILURE_RETRY(recv(socket, bytes.data(), bytes.size(), 0));
    if (received <= 0) return false;
    bytes = bytes.subspan(received);
  }
  return true;
}

std::optional<std::string> ReceiveMessage(int socket) {
  size_t size = 0;
  if (!ReceiveBytes(socket, std::as_writable_bytes(std::span(&size, 1)))) return std::nullopt;
  std::string message(size, '\0');
  if (!ReceiveBytes(socket, std::as_writable_bytes(std::span(message)))) return std::nullopt;
  return message;
}

}  // namespace

class CompilerPool::Process {
 public:
  Process(const std::filesystem::path& program, const DeviceInfo& device) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    std::string name = program;
    const std::array<char*, 2> words{name.data(), nullptr};
    if (posix_spawn(&id_, words[0], &actions, nullptr, words.data(), environ) != 0) id_ = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    SendMessage(socket_, std::to_string(device.number));
    SendMessage(socket_, device.name);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    shutdown(socket_, SHUT_RDWR);  // A forked child may hold the socket too.
    close(socket_);
    if (id_ > 0) TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  }

  /// An idle process has nothing to say.
  bool has_ended() const {
    pollfd request{socket_, POLLIN, 0};
    return poll(&request, 1, 0) > 0;
  }

  std::optional<std::string> Compile(const CompileJob& job) const {
    if (!SendMessage(socket_, job.source) || !SendMessage(socket_, job.options) ||
        !SendMessage(socket_, job.hides_ptx ? "1" : "0")) {
      return std::nullopt;
    }
    return ReceiveMessage(socket_);
  }

 private:
  int socket_ = -1;
  pid_t id_ = 0;
};

Index CompilerPool::SizeFor(const DeviceInfo& device) {
  // More start too slowly, and each takes some 500 MiB of a large device.
  constexpr Index kMost = 8;
  constexpr Index kDeviceBytesForEach = Index{6} << 30;
  if (device.vendor != Vendor::kNvidia) return 0;
  return std::min({kMost, Index{std::thread::hardware_concurrency() / 2},
                   device.global_bytes / kDeviceBytesForEach});
}

std::filesystem::path CompilerPool::InstalledProgram() {
  return LibraryFolder() / "caffe_compiler";
}

CompilerPool::CompilerPool(const DeviceInfo& device, Index size, std::filesystem::path program)
    : device_(device), program_(std::move(program)), size_(size) {}

CompilerPool::~CompilerPool() = default;

std::unique_ptr<CompilerPool::Process> CompilerPool::Lease() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return busy_ < size_ || size_ == 0; });
  if (size_ == 0) return nullptr;
  ++busy_;
  std::erase_if(idle_, [](const auto& process) { return process->has_ended(); });
  if (idle_.empty()) return std::make_unique<Process>(program_, device_);
  std::unique_ptr<Process> process = std::move(idle_.back());
  idle_.pop_back();
  return process;
}

std::optional<std::string> CompilerPool::Compile(const CompileJob& job) {
  std::unique_ptr<Process> process = Lease();
  if (process == nullptr) return std::nullopt;
  std::optional<std::string> binary = process->Compile(job);
  const std::scoped_lock lock(mutex_);
  --busy_;
  if (binary) {
    idle_.push_back(std::move(process));
  } else {
    // Whatever ended it, such as a device that takes one process only, would end the next.
    size_ = std::max<Index>(size_ - 1, 0);
  }
  returned_.notify_all();
  return binary && !binary->empty() ? binary : std::nullopt;
}

void CompilerPool::Trim() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

void ServeCompilerPool() {
  constexpr int kIdleMilliseconds = 5000;
  const std::optional number = ReceiveMessage(STDIN_FILENO);
  const std::optional name = ReceiveMessage(STDIN_FILENO);
  if (!number || !name) return;
  const auto index = static_cast<size_t>(std::stoi(*number));
  if (index >= ListDevices().size() || ListDevices()[index].name != *name) return;
  const cl::Device device = NumberedDevices()[index];
  const Compiler compiler(cl::Context(device), device);

  for (pollfd request{STDIN_FILENO, POLLIN, 0}; poll(&request, 1, kIdleMilliseconds) > 0;) {
    const std::optional source = ReceiveMessage(STDIN_FILENO);
    const std::optional options = ReceiveMessage(STDIN_FILENO);
    const std::optional hides_ptx = ReceiveMessage(STDIN_FILENO);
    if (!source || !options || !hides_ptx) return;
    std::string binary;
    try {
      // This also leaves the machine code in the driver's own cache, where the pool's process
      // looks.
      binary = compiler.Compile({*source, *options, *hides_ptx == "1"}, true).binary;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an empty answer says so.
    }
    SendMessage(STDIN_FILENO, binary);
  }
}

}  // namespace caffe::opencl
