#include "simulate/code.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <unordered_map>

#include "simulate/assembler.h"

namespace tilewright::simulate {
namespace {

using ir::Expr;
using ir::Op;

bool has_load(const Expr& expr) {
  return expr->buffer || expr->op == Op::IsZero || std::ranges::any_of(expr->operands, has_load);
}

class Compiler {
 public:
  Compiler(const ir::Kernel& kernel, Code& code) : code_(&code), out_(code) {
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
  struct Variable {
    Reg reg = kAbsent;
    bool assignable = false;
  };
  struct Home {
    std::int64_t base = 0;
    int first_mbarrier = 0;
  };
  /// A Ref, and how many bytes are accessed there.
  using Operand = std::pair<const ir::Ref&, int>;

  void emit(Instruction instruction) {
    instruction.stmt = stmt_;
    out_.append(instruction);
  }

  Instruction promise(const ir::Var& var, Reg reg) {
    code_->promised.push_back(var);
    return {.opcode = Opcode::Promise, .a = reg, .number = std::ssize(code_->promised) - 1, .stmt = stmt_};
  }

  void declare(const ir::Var& var, Reg reg, bool assignable = false) {
    variables_[var.get()] = {reg, assignable};
    declared_.push_back(var.get());
    if (var->type != ir::Type::Real) out_.append(promise(var, reg));
  }

  const Variable& find(const ir::Var& var) const {
    const auto found = variables_.find(var.get());
    if (found == variables_.end())
      internal_error("the variable " + var->name + " is used where it is not declared");
    return found->second;
  }

  std::vector<Instruction> scope(bool is_loop, const std::function<void()>& fill) {
    const ir::StmtNode* const outer = stmt_;
    const std::size_t declared = declared_.size();
    const std::int64_t local_bytes = local_bytes_;
    snapshots_.clear();
    out_.open(is_loop);
    fill();
    snapshots_.clear();
    for (; declared_.size() > declared; declared_.pop_back()) variables_.erase(declared_.back());
    local_bytes_ = local_bytes;
    stmt_ = outer;
    return out_.close();
  }

  void branch(Reg condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
    const std::vector<Instruction> first = scope(false, then);
    const std::vector<Instruction> second = scope(false, otherwise);
    emit({.opcode = Opcode::If, .a = condition, .number = std::ssize(first) + 1});
    out_.append(first);
    emit({.opcode = Opcode::Else, .number = std::ssize(second) + 1});
    out_.append(second);
    emit({.opcode = Opcode::EndIf});
  }

  // Expressions.

  Reg variable(const ir::Var& var) {
    if (var->builtin == ir::Builtin::Elected) {
      const Reg to = out_.fresh();
      emit({.opcode = Opcode::Elect, .to = to});
      return to;
    }
    if (var->builtin != ir::Builtin::None) {
      const Reg reg = register_of(var->builtin);
      if (variables_.try_emplace(var.get()).second) out_.append_outermost(promise(var, reg));
      return reg;
    }
    const Variable& found = find(var);
    if (!found.assignable) return found.reg;
    // Arithmetic is shared by register, so it reads a copy that stays as it is.
    const auto [snapshot, is_new] = snapshots_.try_emplace(found.reg);
    if (is_new) {
      snapshot->second = out_.fresh();
      emit({.opcode = Opcode::Copy, .to = snapshot->second, .a = found.reg});
    }
    return snapshot->second;
  }

  /// The terms of a Sum, without its constant. Those of outer loops are added first, to be lifted together.
  Reg terms(const Expr& sum) {
    std::vector<std::pair<Reg, std::int64_t>> parts;
    parts.reserve(sum->operands.size());
    for (std::size_t i = 0; i < sum->operands.size(); ++i)
      parts.emplace_back(integer(sum->operands[i]), sum->factors[i]);
    std::ranges::sort(parts, {},
                      [&](const auto& part) { return std::pair(out_.depth_of(part.first), part.first); });
    Reg total = kZero;
    for (const auto& [reg, factor] : parts) {
      total =
          total == kZero && factor == 1 ? reg : out_.arithmetic(Opcode::MulAdd, total, reg, kAbsent, factor);
    }
    return total;
  }

  Reg choose(const Expr& condition, const Expr& then, const Expr& otherwise) {
    const Reg test = integer(condition);
    const bool is_real = is_data(then->type);
    if (!is_real && !has_load(then) && !has_load(otherwise)) {
      const Reg first = integer(then);
      return out_.arithmetic(Opcode::Choose, test, first, integer(otherwise));
    }
    const Reg to = is_real ? temporary() : out_.fresh();
    branch(test, [&] { assign(to, then); }, [&] { assign(to, otherwise); });
    return to;
  }

  Reg load(const Expr& expr, Reg to) {
    const ir::Ref from{expr->buffer, expr->operands[0]};
    emit({.opcode = is_data(expr->type) ? Opcode::Load : Opcode::LoadIndex,
          .to = to,
          .place = places({{from, bytes(from, 1)}})});
    return to;
  }

  /// A binary search, as the loads and the arithmetic that it takes.
  Reg search(const Expr& expr) {
    const Expr& count = expr->operands[0];
    const auto held = [&](const Expr& value) {
      const ir::Var var = ir::make_var("place", value->range);
      declare(var, integer(value));
      return var;
    };
    const Expr key = held(expr->operands[1]);
    Expr place = 0;
    for (auto step = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(expr->range.max)); step > 0;
         step /= 2)
      place =
          held(select(less(key, load_index(expr->buffer, min(place + step, count))), place, place + step));
    return integer(min(place, count - 1));
  }

  Reg integer(const Expr& expr) {
    if (!expr.defined()) return kAbsent;
    ensure(!is_data(expr->type), "a real stands where an integer should");
    const std::vector<Expr>& operands = expr->operands;
    const auto binary = [&](Opcode opcode) {
      const Reg first = integer(operands[0]);
      return out_.arithmetic(opcode, first, integer(operands[1]));
    };
    switch (expr->op) {
      case Op::Const: return out_.constant(expr->value);
      case Op::Var: return variable(expr);
      case Op::Named:
      case Op::Edge: return integer(operands[0]);
      case Op::Sum:
        return expr->value == 0
                   ? terms(expr)
                   : out_.arithmetic(Opcode::MulAdd, terms(expr), out_.constant(expr->value), kAbsent, 1);
      case Op::Mul: return binary(Opcode::Mul);
      case Op::Div: return binary(Opcode::Div);
      case Op::Mod: return binary(Opcode::Mod);
      case Op::Min: return binary(Opcode::Min);
      case Op::Max: return binary(Opcode::Max);
      case Op::Xor: return binary(Opcode::Xor);
      case Op::Shl: return binary(Opcode::Shl);
      case Op::Less: return binary(Opcode::Less);
      case Op::Equal: return binary(Opcode::Equal);
      case Op::IsZero: {
        const Reg value = real(operands[0]);
        const Reg to = out_.fresh();
        emit({.opcode = Opcode::IsZero, .to = to, .a = value});
        return to;
      }
      case Op::Not: return out_.arithmetic(Opcode::Equal, integer(operands[0]), kZero);
      case Op::And: return choose(operands[0], operands[1], Expr(0));
      case Op::Or: return choose(operands[0], Expr(1), operands[1]);
      case Op::Select: return choose(operands[0], operands[1], operands[2]);
      case Op::Load: return load(expr, out_.fresh());
      case Op::Search: return search(expr);
      default: internal_error("an integer has an operation of reals");
    }
  }

  Reg new_real(float value = 0) {
    code_->reals.push_back(value);
    return static_cast<Reg>(code_->reals.size()) - 1;
  }

  /// A real register that lasts to the end of the statement.
  Reg temporary() {
    if (temporaries_in_use_ == temporaries_.size()) temporaries_.push_back(new_real());
    return temporaries_[temporaries_in_use_++];
  }

  Reg real(const Expr& expr) {
    ensure(is_data(expr->type), "an integer stands where a real should");
    const auto apply = [&](Opcode opcode) {
      std::array<Reg, 3> regs{kAbsent, kAbsent, kAbsent};
      for (std::size_t i = 0; i < expr->operands.size(); ++i) regs.at(i) = real(expr->operands[i]);
      const Reg to = temporary();
      emit({.opcode = opcode, .to = to, .a = regs[0], .b = regs[1], .c = regs[2], .number = expr->value});
      return to;
    };
    switch (expr->op) {
      case Op::Const: {
        const auto [entry, is_new] = real_constants_.try_emplace(std::bit_cast<std::uint32_t>(expr->real));
        if (is_new) entry->second = new_real(expr->real);
        return entry->second;
      }
      case Op::Var: return find(expr).reg;
      case Op::Named: return real(expr->operands[0]);
      case Op::Select: return choose(expr->operands[0], expr->operands[1], expr->operands[2]);
      case Op::Load: return load(expr, temporary());
      case Op::ToReal: return apply(Opcode::ToReal);
      case Op::ToTf32: return apply(Opcode::ToTf32);
      case Op::Unpack: {
        const Reg byte = real(expr->operands[0]);
        const Reg which = integer(expr->operands[1]);
        const Reg to = temporary();
        emit({.opcode = Opcode::Unpack, .to = to, .a = byte, .b = which, .number = expr->value});
        return to;
      }
      case Op::RealAdd: return apply(expr->type == ir::Type::Word ? Opcode::WordAdd : Opcode::RealAdd);
      case Op::RealSub: return apply(Opcode::RealSub);
      case Op::RealMul: return apply(expr->type == ir::Type::Word ? Opcode::WordMul : Opcode::RealMul);
      case Op::Fma: return apply(Opcode::Fma);
      case Op::Function: return apply(Opcode::Function);
      default: internal_error("a real has an operation of integers");
    }
  }

  void assign(Reg to, const Expr& value) {
    const bool is_real = is_data(value->type);
    emit({.opcode = is_real ? Opcode::RealAssign : Opcode::Assign,
          .to = to,
          .a = is_real ? real(value) : integer(value)});
  }

  // Operands.

  static int bytes(const ir::Ref& ref, std::size_t count) {
    return bytes_of(ref.buffer->element) * static_cast<int>(count);
  }

  Place place(const ir::Ref& ref, int width) {
    const ir::BufferNode& buffer = *ref.buffer;
    const auto home = homes_.find(&buffer);
    if (home == homes_.end()) internal_error("the kernel does not declare the buffer " + buffer.name);
    if (buffer.scope != ir::Scope::Local) {
      ensure(width <= kWidestAccess && std::has_single_bit(static_cast<unsigned>(width)),
             "no access has that width");
    }
    if (buffer.scope == ir::Scope::Shared)
      code_->narrowest_shared_access = std::min(code_->narrowest_shared_access, width);
    const bool is_sum = ref.index->op == Op::Sum;
    return {.buffer = &buffer,
            .scope = buffer.scope,
            .element_bytes = bytes_of(buffer.element),
            .bytes = width,
            .index = is_sum ? terms(ref.index) : integer(ref.index),
            .offset = is_sum ? ref.index->value : 0,
            .base = home->second.base,
            .first_mbarrier = home->second.first_mbarrier};
  }

  std::int32_t places(std::initializer_list<Operand> operands) {
    std::array<Place, 3> made;  // An index may load, and so add places of its own.
    std::size_t count = 0;
    for (const auto& [ref, width] : operands) made.at(count++) = place(ref, width);
    code_->places.insert(code_->places.end(), made.begin(), made.begin() + count);
    return static_cast<std::int32_t>(code_->places.size() - count);
  }

  std::int32_t list(const std::vector<Expr>& values, bool integers) {
    const auto first = static_cast<std::int32_t>(code_->lists.size());
    for (const Expr& value : values) code_->lists.push_back(integers ? integer(value) : real(value));
    return first;
  }

  // Statements.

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
  void statement(const ir::TmaPrefetch& /*unused*/) {}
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

  Code* code_;
  Assembler out_;
  const ir::StmtNode* stmt_ = nullptr;
  std::unordered_map<const ir::ExprNode*, Variable> variables_;
  std::vector<const ir::ExprNode*> declared_;
  std::unordered_map<Reg, Reg> snapshots_;
  std::unordered_map<const ir::BufferNode*, Home> homes_;
  std::int64_t local_bytes_ = 0;
  std::unordered_map<std::uint32_t, Reg> real_constants_;
  std::vector<Reg> temporaries_;
  std::size_t temporaries_in_use_ = 0;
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
