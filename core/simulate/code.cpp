#include "simulate/code.h"

#include <algorithm>

#include "simulate/expression_compiler.h"

namespace tilewright::simulate {
namespace {

class Compiler : ExpressionCompiler {
 public:
  Compiler(const ir::Kernel& kernel, Code& code) : ExpressionCompiler(code) {
    for (const ir::SharedPlacement& placement : kernel.shared) {
      homes_[placement.buffer.get()] = {placement.offset, code.mbarriers};
      if (placement.buffer->element == DataType::Mbarrier)
        code.mbarriers += static_cast<int>(placement.buffer->count);
    }
    for (const ir::Parameter& parameter : kernel.parameters) {
      if (parameter.buffer) {
        homes_[parameter.buffer.get()] = {std::ssize(code.globals)};
        code.globals.push_back(parameter.buffer.get());
      } else if (parameter.var.defined()) {
        const Reg reg = parameter.var->type == ir::Type::Real ? new_real() : out_.input();
        code.parameters.emplace_back(parameter.var, reg);
        declare(parameter.var, reg);
      }
    }
    body(kernel.body);
    code.instructions = out_.close();
  }

 private:
  void body(const ir::Body& statements) {
    for (const ir::Stmt& stmt : statements) {
      stmt_ = stmt.get();
      temporaries_in_use_ = 0;
      std::visit([this](const auto& kind) { statement(kind); }, stmt->kind);
    }
  }

  void statement(const ir::For& loop) {
    const ir::StmtNode* const self = stmt_;
    const Reg begin = integer(loop.begin);
    Reg var = kAbsent;
    Reg step = kAbsent;
    std::vector<Instruction> inside = scope(true, [&] {
      var = out_.fresh();
      variables_[loop.var.get()] = {var};
      emit({.opcode = Opcode::Test, .to = var, .a = integer(loop.end)});
      declare(loop.var, var);
      body(loop.body);
      stmt_ = self;
      step = integer(loop.step);
    });
    const auto test = std::ranges::find(inside, Opcode::Test, &Instruction::opcode);
    test->number = inside.end() - test;
    emit({.opcode = Opcode::Loop, .to = var, .a = begin, .number = std::ssize(inside) + 1});
    out_.append(inside);
    emit({.opcode = Opcode::Next, .to = var, .a = step, .number = -std::ssize(inside) - 1});
  }

  void statement(const ir::If& s) {
    branch(integer(s.condition), [&] { body(s.then); }, [&] { body(s.otherwise); });
  }

  void statement(const ir::Let& s) {
    Reg reg = kAbsent;
    if (s.var->type == ir::Type::Real) {
      reg = new_real();
      assign(reg, s.value);
    } else if (s.assignable) {
      reg = out_.fresh();
      emit({.opcode = Opcode::Copy, .to = reg, .a = integer(s.value)});
    } else {
      reg = integer(s.value);
    }
    declare(s.var, reg, s.assignable);
  }

  void statement(const ir::Assign& s) {
    const Variable target = find(s.var);
    if (!target.assignable)
      internal_error("the variable " + s.var->name + " is assigned, but not assignable");
    assign(target.reg, s.value);
    if (s.var->type == ir::Type::Real) return;
    snapshots_.erase(target.reg);
    out_.append(promise(s.var, target.reg));
  }

  void statement(const ir::Alloc& s) {
    constexpr int kAlignment = 32;
    const ir::Ref whole{s.buffer, 0};
    const int size = (bytes(whole, s.buffer->count) + kAlignment - 1) / kAlignment * kAlignment;
    homes_[s.buffer.get()] = {local_bytes_};
    local_bytes_ += size;
    code_->local_bytes = std::max(code_->local_bytes, local_bytes_);
    emit({.opcode = Opcode::Alloc, .place = places({{whole, size}})});
  }

  void statement(const ir::Comment& /*unused*/) {}
  void statement(const ir::PinRegisters& /*unused*/) {}
  static void statement(const ir::Tile& /*unused*/) { internal_error("a tile operation was not lowered"); }

  void statement(const ir::Store& s) {
    ensure(bytes(s.to, s.values.size()) <= kWidestAccess, "a store is too wide");
    const ir::Type type = s.values.front()->type;
    ensure(type == ir::Type::Real || s.to.buffer->element == DataType::I32,
           "only reals are rounded as they are stored");
    emit({.opcode = Opcode::Store,
          .place = places({{s.to, bytes(s.to, s.values.size())}}),
          .list = list(s.values, !is_data(type))});
  }

  void statement(const ir::Move& s) {
    const int width = bytes(s.to, s.count);
    ensure(width == bytes(s.from, s.count) && width <= kWidestAccess, "a move changes width, or is too wide");
    emit({.opcode = Opcode::Move, .a = integer(s.valid), .place = places({{s.to, width}, {s.from, width}})});
  }

  void statement(const ir::ConvertPair& s) {
    ensure(bytes(s.to, 2) == 4 && s.from.buffer->element == DataType::I8,
           "a pair is converted from bytes to 16 bits");
    emit({.opcode = Opcode::ConvertPair,
          .a = real(s.minus),
          .b = real(s.times.defined() ? s.times : ir::real(1)),
          .c = real(s.plus.defined() ? s.plus : ir::real(0)),
          .place =
              places({{s.to, 4}, {s.from, s.place.defined() ? 4 : static_cast<int>(bytes_for(2, s.type))}}),
          .list = list({s.place}, true)});
  }

  void statement(const ir::AsyncCopy& s) {
    const int width = bytes(s.to, s.count);
    ensure(width >= 4 && s.to.buffer->scope == ir::Scope::Shared && s.from.buffer->scope == ir::Scope::Global,
           "cp.async copies 4 bytes or more, from global to shared memory");
    emit({.opcode = Opcode::AsyncCopy,
          .a = integer(s.valid),
          .place = places({{s.to, width}, {s.from, width}})});
  }

  void statement(const ir::AsyncStore& s) {
    const int width = bytes(s.to, s.count);
    ensure(width >= 4 && s.to.buffer->scope == ir::Scope::Shared && s.from.buffer->scope == ir::Scope::Local,
           "st.async stores 4 bytes or more, from registers to shared memory");
    emit({.opcode = Opcode::AsyncStore,
          .a = integer(s.rank),
          .place = places({{s.to, width}, {s.from, width}, {s.barrier, 8}})});
  }

  void statement(const ir::AtomicIncrement& s) {
    const Reg to = out_.fresh();
    emit({.opcode = Opcode::AtomicIncrement, .to = to, .place = places({{s.at, 4}})});
    declare(s.result, to);
  }

  void statement(const ir::ShuffleAdd& s) {
    emit({.opcode = Opcode::ShuffleAdd, .place = places({{s.value, 4}})});
  }
  void statement(const ir::Sync& /*unused*/) { emit({.opcode = Opcode::Sync}); }
  void statement(const ir::Barrier& s) { emit({.opcode = Opcode::Barrier, .a = integer(s.id)}); }
  void statement(const ir::MbarrierInit& s) {
    emit({.opcode = Opcode::MbarrierInit, .place = places({{s.barrier, 8}})});
  }

  void statement(const ir::MbarrierArrive& s) {
    emit({.opcode = Opcode::MbarrierArrive, .a = integer(s.rank), .place = places({{s.barrier, 8}})});
  }

  void statement(const ir::MbarrierWait& s) {
    emit({.opcode = Opcode::MbarrierWait, .a = integer(s.parity), .place = places({{s.barrier, 8}})});
  }

  void statement(const ir::TmaLoad& s) {
    emit({.opcode = Opcode::TmaLoad,
          .a = integer(s.blocks),
          .place = places({{s.to, 16}, {s.barrier, 8}}),
          .list = list(s.coordinates, true)});
  }

  void statement(const ir::TmaPrefetch& s) {
    if (!s.coordinates.empty()) emit({.opcode = Opcode::TmaPrefetch, .list = list(s.coordinates, true)});
  }

  void statement(const ir::TmaStore& s) {
    emit({.opcode = Opcode::TmaStore, .place = places({{s.from, 16}}), .list = list(s.coordinates, true)});
  }

  void statement(const ir::LoadMatrix& s) {
    ensure(s.matrices == 1 || s.matrices == 2 || s.matrices == 4, "ldmatrix loads 1, 2 or 4 matrices");
    emit({.opcode = Opcode::LoadMatrix, .place = places({{s.to, 4 * s.matrices}, {s.row, 16}})});
  }

  void statement(const ir::StoreMatrix& s) {
    const std::size_t count = s.values.size();
    ensure(count == 2 || count == 4 || count == 8, "stmatrix stores 1, 2 or 4 matrices");
    emit({.opcode = Opcode::StoreMatrix, .place = places({{s.row, 16}}), .list = list(s.values, false)});
  }

  void statement(const ir::TimeStamp& s) {
    emit({.opcode = Opcode::TimeStamp,
          .a = integer(s.valid),
          .place = places({{s.to, 16}}),
          .list = list({s.marker, s.x, s.y}, true)});
  }

  void statement(const ir::Mma& s) {
    emit({.opcode = Opcode::Mma, .place = places({{s.accumulators, 16}, {s.a, 16}, {s.b, 8}})});
  }

  void statement(const ir::Wgmma& s) {
    ensure(s.n >= 8 && s.n <= 256 && s.n % 8 == 0, "no wgmma has that width");
    emit({.opcode = Opcode::Wgmma,
          .a = integer(s.accumulate),
          .place = places({{s.accumulators, 2 * s.n}, {s.a, 16}, {s.b, 16}})});
  }
};

}  // namespace

bool Code::has(Opcode opcode) const {
  return std::ranges::find(instructions, opcode, &Instruction::opcode) != instructions.end();
}

Code compile(const ir::Kernel& kernel) {
  Code code;
  const Compiler compiler(kernel, code);
  return code;
}

}  // namespace tilewright::simulate
