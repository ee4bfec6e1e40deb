#pragma once

// A kernel as a flat list of instructions over registers, which a whole warp runs at a time. Integer
// expressions are shared and lifted out of the loops that they do not depend on.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ir/program.h"

namespace tilewright::simulate {

/// A register. Integers (with conditions, as 0 and 1) and data (reals and words) are numbered apart.
using Reg = std::int32_t;
inline constexpr Reg kAbsent = -1;

/// The register that holds a builtin from the start; not Elected, which depends on where it is asked.
constexpr Reg register_of(ir::Builtin builtin) { return static_cast<Reg>(builtin); }
inline constexpr Reg kZero = register_of(ir::Builtin::None);

enum class Opcode : std::uint8_t {
  // Integers, in all lanes whether active or not; so none of these may fault.
  MulAdd,  ///< a + b · number
  Mul,
  Div,
  Mod,
  Min,
  Max,
  Xor,
  Shl,
  Less,
  Equal,
  Choose,  ///< a ? b : c
  Copy,
  // Integers, in the active lanes.
  Assign,
  Elect,
  IsZero,   ///< Of the real a.
  Promise,  ///< Register a must keep what Code::promised[number] declares.
  // Control. `number` is the distance to the instruction named.
  If,    ///< To its Else.
  Else,  ///< To its EndIf.
  EndIf,
  Loop,  ///< to = a; to its Next.
  Test,  ///< Lanes stay while to < a; when none does, goes past the Next.
  Next,  ///< to += a; back to the Loop.
  // Data, in the registers of reals.
  RealAssign,
  WordAdd,
  WordMul,
  ToReal,
  Unpack,  ///< Nibble b, an integer, of a, as the DataType `number`.
  ToTf32,
  RealAdd,
  RealSub,
  RealMul,
  Fma,
  Function,  ///< element_functions()[number]
  Load,
  LoadIndex,  ///< Into an integer.
  // The statements of the same names. Their Refs are places and their other expressions a and b, both in the
  // order of the statement's members; values and coordinates are a list.
  Alloc,
  Store,
  Move,
  ConvertPair,  ///< Its three numbers are a, b and c.
  AsyncCopy,
  AsyncStore,
  AtomicIncrement,
  ShuffleAdd,
  Sync,
  Barrier,
  MbarrierInit,
  MbarrierArrive,
  MbarrierWait,
  TmaLoad,
  TmaStore,
  TmaPrefetch,
  LoadMatrix,
  StoreMatrix,
  Mma,
  Wgmma,
  TimeStamp,
};

constexpr bool is_arithmetic(Opcode opcode) { return opcode <= Opcode::Copy; }

/// A memory operand: `bytes` bytes from buffer[index + offset] on.
struct Place {
  const ir::BufferNode* buffer = nullptr;
  ir::Scope scope = ir::Scope::Local;
  int element_bytes = 4;
  int bytes = 4;
  Reg index = kZero;
  std::int64_t offset = 0;
  /// Where the buffer starts in shared or local memory, in bytes; for a global one, its index in
  /// Code::globals.
  std::int64_t base = 0;
  int first_mbarrier = 0;  ///< The number, among the block's mbarriers, of the buffer's first.

  /// "As[12]", for the element at that address.
  [[nodiscard]] std::string name_at(std::int64_t address) const {
    const std::int64_t start = scope == ir::Scope::Global ? 0 : base;
    return buffer->name + '[' + std::to_string((address - start) / element_bytes) + ']';
  }
};

struct Instruction {
  Opcode opcode = Opcode::Copy;
  Reg to = kAbsent;
  Reg a = kAbsent;
  Reg b = kAbsent;
  Reg c = kAbsent;
  std::int32_t place = 0;  ///< The first of its Code::places.
  std::int32_t list = 0;   ///< The first of its Code::lists.
  std::int64_t number = 0;
  const ir::StmtNode* stmt = nullptr;

  template <typename Statement>
  [[nodiscard]] const Statement& as() const {
    return *stmt->as<Statement>();
  }
};

/// It points into the kernel, which must outlive it.
struct Code {
  std::vector<Instruction> instructions;
  std::vector<Place> places;
  std::vector<Reg> lists;
  std::vector<ir::Var> promised;
  std::vector<const ir::BufferNode*> globals;

  std::vector<std::int64_t> integers;  ///< What each register starts with.
  std::vector<float> reals;
  std::vector<std::pair<ir::Var, Reg>> parameters;

  std::int64_t local_bytes = 0;  ///< A lane's.
  int mbarriers = 0;
  int narrowest_shared_access = 16;  ///< In bytes.

  [[nodiscard]] bool has(Opcode opcode) const;
};

/// Throws an InternalError if the kernel is not finished thread-level IR.
Code compile(const ir::Kernel& kernel);

}  // namespace tilewright::simulate
