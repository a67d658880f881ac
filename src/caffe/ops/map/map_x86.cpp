#include "caffe/ops/map/map_x86.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>

#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops {
namespace {

/// The fields of a VEX-encoded instruction on 256 bits, as Intel's manual lists them.
struct VexOpcode {
  enum Map { k0F = 1, k0F38 = 2, k0F3A = 3 };
  int byte;
  Map map = k0F;
};
constexpr VexOpcode kVmovups{0x10};
constexpr VexOpcode kVmovupsToMemory{0x11};
constexpr VexOpcode kVandps{0x54};
constexpr VexOpcode kVxorps{0x57};
constexpr VexOpcode kVaddps{0x58};
constexpr VexOpcode kVmulps{0x59};
constexpr VexOpcode kVcvtdq2ps{0x5B};
constexpr VexOpcode kVsubps{0x5C};
constexpr VexOpcode kVminps{0x5D};
constexpr VexOpcode kVdivps{0x5E};
constexpr VexOpcode kVmaxps{0x5F};
constexpr VexOpcode kVcmpps{0xC2};
constexpr VexOpcode kVfmadd231ps{0xB8, VexOpcode::k0F38};
constexpr VexOpcode kVblendvps{0x4A, VexOpcode::k0F3A};

enum class VexPredicate { kEqual = 0x00, kUnordered = 0x03, kUnequal = 0x04, kGreater = 0x1E };

/// Writes a MapStage::loop. As the System V ABI has it, rdi holds the places and rsi the bytes.
class X86LoopWriter {
 public:
  X86LoopWriter(const MapProgram& program, const MapStage& stage)
      : program_(program), stage_(stage) {}

  static bool Covers(const MapProgram::Instruction& instruction) {
    using enum Primitive;
    constexpr Primitive kCovered[] = {kAdd, kSubtract, kMultiply, kDivide, kMultiplyAdd,
                                      kMax, kMin,      kGreater,  kEqual,  kSelect};
    return std::ranges::count(kCovered, instruction.primitive) > 0;
  }

  std::string Write() {
    Bytes({0xF3, 0x0F, 0x1E, 0xFA});  // endbr64
    Bytes({0x31, 0xC0});              // xor eax, eax
    Vex(kVxorps, kZero, kZero, kZero);
    Compare(VexPredicate::kEqual, kZero, kZero);  // The integer -1.
    Vex(kVcvtdq2ps, kOne, 0, kMask);
    Vex(kVsubps, kOne, kZero, kOne);
    const auto top = std::ssize(code_);
    for (size_t i = stage_.first; i < stage_.last; ++i) Translate(program_.instructions[i]);
    for (int place = 0; place < kKept; ++place) {
      if (written_[place] && IsReadAfterwards(place)) Move(kVmovupsToMemory, place, place);
    }
    Bytes({0x48, 0x83, 0xC0, MapStage::kLanes * sizeof(float)});  // add rax, 32
    Bytes({0x48, 0x39, 0xF0});                                    // cmp rax, rsi
    Bytes({0x0F, 0x82});                                          // jb top
    Int32(top - (std::ssize(code_) + 4));
    Bytes({0xC5, 0xF8, 0x77, 0xC3});  // vzeroupper; ret
    return std::move(code_);
  }

 private:
  /// The program's first registers stay in the ymm registers of their numbers. These are the rest.
  enum : int { kKept = 9, kOne = kKept, kZero, kMask, kFirstOperand, kResult = kFirstOperand + 3 };

  bool IsKept(int place) const { return place < std::min<int>(kKept, program_.registers); }

  bool IsReadAfterwards(int place) const {
    for (size_t i = stage_.last; i < program_.instructions.size(); ++i) {
      if (std::ranges::count(program_.instructions[i].arguments, place) > 0) return true;
      if (program_.instructions[i].result == place) return false;
    }
    return std::ranges::count(program_.stores, place, &MapProgram::Stream::place) > 0;
  }

  void Translate(const MapProgram::Instruction& instruction) {
    std::array<int, 3> operands{};
    for (int i = 0; i < ArityOf(instruction.primitive); ++i) {
      const int place = instruction.arguments[i];
      operands[i] = IsKept(place) ? place : kFirstOperand + i;
      if (!IsKept(place) || !written_[place]) Move(kVmovups, operands[i], place);
    }
    const int place = instruction.result;
    Apply(instruction.primitive, operands, IsKept(place) ? place : kResult);
    if (IsKept(place)) {
      written_.set(place);
    } else {
      Move(kVmovupsToMemory, kResult, place);
    }
  }

  /// `result` is none of the operands.
  void Apply(Primitive primitive, std::array<int, 3> operands, int result) {
    const auto [a, b, c] = operands;
    switch (primitive) {
      case Primitive::kAdd:
        return Vex(kVaddps, result, a, b);
      case Primitive::kSubtract:
        return Vex(kVsubps, result, a, b);
      case Primitive::kMultiply:
        return Vex(kVmulps, result, a, b);
      case Primitive::kDivide:
        return Vex(kVdivps, result, a, b);
      case Primitive::kMultiplyAdd:
        Vex(kVmovups, result, 0, c);
        return Vex(kVfmadd231ps, result, a, b);
      case Primitive::kMax:
      case Primitive::kMin:
        // These pass on a NaN of their second operand only.
        Vex(primitive == Primitive::kMax ? kVmaxps : kVminps, result, b, a);
        Compare(VexPredicate::kUnordered, b, b);
        return Blend(result, b, result);
      case Primitive::kSelect:
        Compare(VexPredicate::kUnequal, a, kZero);
        return Blend(result, b, c);
      default:
        Compare(primitive == Primitive::kEqual ? VexPredicate::kEqual : VexPredicate::kGreater, a,
                b);
        return Vex(kVandps, result, kMask, kOne);
    }
  }

  void Compare(VexPredicate predicate, int a, int b) {
    Vex(kVcmpps, kMask, a, b);
    Bytes({static_cast<int>(predicate)});
  }

  void Blend(int result, int where_true, int where_false) {
    Vex(kVblendvps, result, where_false, where_true);
    Bytes({kMask << 4});
  }

  /// Between a register and the present vector of a place.
  void Move(VexOpcode opcode, int ymm, int place) {
    Bytes({0x48, 0x8B, 0x8F});  // mov rcx, [rdi + displacement]
    Int32(place * Index{sizeof(float*)});
    Prefixed(opcode, ymm, 0, 0);
    Bytes({(ymm & 7) << 3 | 0x04, 0x01});  // [rcx + rax]
  }

  /// An instruction of one source has it in `b`, and 0 for `a`.
  void Vex(VexOpcode opcode, int result, int a, int b) {
    Prefixed(opcode, result, a, b);
    Bytes({0xC0 | (result & 7) << 3 | (b & 7)});
  }

  void Prefixed(VexOpcode opcode, int reg, int vvvv, int rm) {
    const int implies_66 = opcode.map == VexOpcode::k0F ? 0 : 1;
    Bytes({0xC4, (~reg & 8) << 4 | 0x40 | (~rm & 8) << 2 | opcode.map,
           (~vvvv & 15) << 3 | 0x04 | implies_66, opcode.byte});
  }

  void Int32(Index value) {
    for (int shift = 0; shift < 32; shift += 8) code_.push_back(static_cast<char>(value >> shift));
  }

  void Bytes(std::initializer_list<int> bytes) {
    for (const int byte : bytes) code_.push_back(static_cast<char>(byte));
  }

  const MapProgram& program_;
  const MapStage& stage_;
  std::bitset<kKept> written_;
  std::string code_;
};

/// Memory that is never writable and executable at once.
class ExecutableCopy {
 public:
  explicit ExecutableCopy(const std::string& code)
      : size_(code.size()),
        pages_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (pages_ == MAP_FAILED) return;
    std::memcpy(pages_, code.data(), size_);
    if (mprotect(pages_, size_, PROT_READ | PROT_EXEC) == 0) entry_ = pages_;
  }
  ExecutableCopy(const ExecutableCopy&) = delete;
  ExecutableCopy& operator=(const ExecutableCopy&) = delete;
  ~ExecutableCopy() {
    if (pages_ != MAP_FAILED) munmap(pages_, size_);
  }

  /// Null if the system refused.
  void* entry() const { return entry_; }

 private:
  size_t size_;
  void* pages_;
  void* entry_ = nullptr;
};

}  // namespace

std::vector<MapStage> CompileStages(const MapProgram& program) {
  const auto& instructions = program.instructions;
  // Only x86-64 has other kernels, and those need AVX2 and FMA too.
  if (&simd::ActiveKernels() == &simd::PortableKernels()) return {{0, instructions.size()}};
  // One for each thread, so that there is no lock for a forked child to inherit.
  thread_local std::map<std::string, ExecutableCopy> loops;
  std::vector<MapStage> stages;
  for (size_t first = 0; first < instructions.size(); first = stages.back().last) {
    size_t last = first;
    while (last < instructions.size() && X86LoopWriter::Covers(instructions[last])) ++last;
    MapStage& stage = stages.emplace_back(MapStage{first, std::max(last, first + 1)});
    if (last < first + 2) continue;
    const std::string code = X86LoopWriter(program, stage).Write();
    void* const entry = loops.try_emplace(code, code).first->second.entry();
    stage.loop = reinterpret_cast<decltype(stage.loop)>(entry);
  }
  return stages;
}

}  // namespace caffe::ops
