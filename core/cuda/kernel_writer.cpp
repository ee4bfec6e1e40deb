#include "cuda/kernel_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/node.h"

namespace tilewright::cuda {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr std::size_t kLineWidth = 110;

std::string_view type_of(DataType element) { return info(element).cuda.element; }

const char* type_of(const Range& range) { return range.fits_32_bits() ? "int" : "long long"; }

}  // namespace

void KernelWriter::line(const std::string& text) {
  listing_.text += (text.empty() ? "" : std::string(2 * depth_, ' ')) + text + '\n';
  listing_.lines.push_back(origin_);
}

void KernelWriter::call(const std::string& head, const std::vector<std::string>& arguments,
                        const std::string& tail) {
  std::string joined;
  for (const std::string& argument : arguments) joined += (joined.empty() ? "" : ", ") + argument;
  const std::string whole = head + "(" + joined + ")" + tail;
  if ((2 * depth_) + whole.size() <= kLineWidth || arguments.size() < 2) {
    line(whole);
    return;
  }
  line(head + "(");
  std::string text;
  for (const std::string& argument : arguments) {
    if (!text.empty() && (2 * depth_) + text.size() + argument.size() + 3 > kLineWidth)
      line(std::exchange(text, ""));
    text += (text.empty() ? "    " : " ") + argument + (&argument == &arguments.back() ? ")" + tail : ",");
  }
  line(text);
}

std::string KernelWriter::variable(const Var& var) {
  if (var->builtin == Builtin::Elected) return helpers_.use("elect_one") + "()";
  return var->builtin == Builtin::None ? names_.of(var.get()) : var->name;
}

std::string KernelWriter::loaded(const Buffer& buffer, const std::string& index) {
  std::string text = fmt::format("{}[{}]", names_.of(buffer.get()), index);
  if (info(buffer->element).cuda.widen.empty()) return text;
  return fmt::format("{}({})", conversion("from", buffer), text);
}

std::string KernelWriter::conversion(std::string_view verb, const Buffer& buffer) {
  return helpers_.use(fmt::format("{}_{}", verb, name_of(buffer->element)));
}

std::string KernelWriter::function(const Expr& call) {
  const std::string name = ExprPrinter::function(call);
  const bool is_ours =
      call->op == Op::Function || call->op == Op::Unpack || call->op == Op::ToTf32 || call->op == Op::Search;
  return is_ours ? helpers_.use(name) : name;
}

std::string KernelWriter::element(const Ref& ref) {
  return fmt::format("{}[{}]", names_.of(ref.buffer.get()), print(ref.index));
}

std::string KernelWriter::tensor_map(int map) { return names_.of(&program_.plan.tensor_maps[map]); }

std::string KernelWriter::parameter(const Parameter& parameter) {
  if (parameter.buffer) {
    // The compiler may move a restricted read above await_predecessor, before its data is written.
    return fmt::format("{}{}*{} {}", parameter.written ? "" : "const ", type_of(parameter.buffer->element),
                       kernel_.overlaps_predecessor ? "" : " __restrict__",
                       names_.declare(parameter.buffer.get(), parameter.buffer->name));
  }
  if (const Var& var = parameter.var; var.defined()) {
    return fmt::format("{} {}", var->type == Type::Real ? "float" : type_of(var->range),
                       names_.declare(var.get(), var->name));
  }
  const TensorMap& map = program_.plan.tensor_maps[parameter.tensor_map];
  return fmt::format("const __grid_constant__ {} {}", helpers_.use("TensorMap"),
                     names_.declare(&map, map.name));
}

void KernelWriter::declare_shared() {
  if (kernel_.shared.empty()) return;
  line(fmt::format("extern __shared__ __align__(1024) unsigned char shared[];  // {} bytes",
                   kernel_.shared_bytes));
  for (const SharedPlacement& placed : kernel_.shared) {
    origin_ = placed.origin;
    line(fmt::format("{0}* const {1} = ({0}*)(shared + {2});", type_of(placed.buffer->element),
                     names_.declare(placed.buffer.get(), placed.buffer->name), placed.offset));
  }
  origin_ = {};
}

std::string KernelWriter::members() { return kernel_.threads() % kWarpSize == 0 ? "0xffffffffu" : "members"; }

void KernelWriter::declare_members() {
  bool needed = false;
  visit(kernel_.body, [&](const Stmt& stmt) {
    const auto* sync = stmt->as<Sync>();
    needed =
        needed || stmt->as<ShuffleAdd>() != nullptr || (sync != nullptr && sync->kind == Sync::Kind::Warp);
  });
  const int lanes = kernel_.threads() % kWarpSize;
  if (!needed || lanes == 0) return;
  line(fmt::format("// The last warp has {} lanes.", lanes));
  line(
      fmt::format("const unsigned members = (threadIdx.z * {} + threadIdx.y) * {} + threadIdx.x >= {} ? "
                  "{:#x}u : 0xffffffffu;",
                  kernel_.block[1], kernel_.block[0], kernel_.threads() - lanes, (1U << lanes) - 1));
}

void KernelWriter::write(const std::string& symbol, KernelForm form) {
  std::vector<std::string> parameters;
  parameters.reserve(kernel_.parameters.size());
  for (const Parameter& each : kernel_.parameters) parameters.push_back(parameter(each));
  if (form == KernelForm::StandIn) {
    line(fmt::format("static __global__ void __launch_bounds__({})", kernel_.threads() == 1 ? 2 : 1));
    return call(symbol, parameters, " { __trap(); }");
  }
  line(fmt::format("{}__global__ void {}__launch_bounds__({}{})",
                   form == KernelForm::External ? "extern \"C\" " : "static ",
                   kernel_.cluster > 1 ? fmt::format("__cluster_dims__({}, 1, 1) ", kernel_.cluster) : "",
                   kernel_.threads(),
                   kernel_.blocks_per_sm > 0 ? fmt::format(", {}", kernel_.blocks_per_sm) : ""));
  call(symbol, parameters, " {");
  ++depth_;
  declare_shared();
  declare_members();
  --depth_;
  write_body(kernel_.body);
  line("}");
}

void KernelWriter::write_body(const Body& body) {
  const Origin outer = origin_;
  const std::size_t mark = names_.enter();
  ++depth_;
  for (const Stmt& stmt : body) {
    origin_ = stmt->origin;
    std::visit([this](const auto& node) { this->write(node); }, stmt->kind);
  }
  --depth_;
  names_.leave(mark);
  origin_ = outer;
}

void KernelWriter::write(const For& loop) {
  if (loop.unroll != 0)
    line(loop.unroll == For::kFully ? "#pragma unroll" : fmt::format("#pragma unroll {}", loop.unroll));
  const std::string begin = print(loop.begin);
  const std::string end = print(loop.end);
  const std::string step = print(loop.step);
  const std::size_t mark = names_.enter();
  // The counter takes one step past the last value. If only that needs 64 bits, the body gets an int.
  const Range reach = loop.var->range + loop.step->range;
  const bool narrows = loop.var->range.fits_32_bits() && !reach.fits_32_bits();
  const std::string name = names_.declare(loop.var.get(), loop.var->name + (narrows ? "_wide" : ""));
  line(fmt::format("for ({0} {1} = {2}; {1} < {3}; {4}) {{", type_of(reach), name, begin,
                   loop.end->op == Op::Select ? "(" + end + ")" : end,
                   loop.step.is(1) ? "++" + name : name + " += " + step));
  if (narrows)
    line(fmt::format("  const int {} = {};", names_.declare(loop.var.get(), loop.var->name), name));
  write_body(loop.body);
  names_.leave(mark);
  line("}");
}

void KernelWriter::write(const If& branch) {
  line(fmt::format("if ({}) {{", print(branch.condition)));
  write_body(branch.then);
  if (!branch.otherwise.empty()) {
    line("} else {");
    write_body(branch.otherwise);
  }
  line("}");
}

void KernelWriter::write(const Let& let) {
  const std::string value =
      let.warp_uniform ? fmt::format("{}({})", helpers_.use("uniform"), print(let.value)) : print(let.value);
  line(fmt::format("{}{} {} = {};", let.assignable ? "" : "const ", type_of(let.var->range),
                   names_.declare(let.var.get(), let.var->name), value));
}

void KernelWriter::write(const Assign& assign) {
  line(fmt::format("{} = {};", variable(assign.var), print(assign.value)));
}

void KernelWriter::write(const Alloc& alloc) {
  const BufferNode& buffer = *alloc.buffer;
  line(fmt::format("{}{} {}[{}];", buffer.count > 1 ? "alignas(16) " : "", type_of(buffer.element),
                   names_.declare(&buffer, buffer.name), buffer.count));
}

void KernelWriter::write(const Comment& comment) {
  std::string text = comment.text;
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\\'; }, ' ');
  line("// " + text);
}

void KernelWriter::write(const Tile& /*tile*/) { internal_error("a tile-level operation cannot be spelled"); }

}  // namespace tilewright::cuda
