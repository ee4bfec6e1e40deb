#include "cuda/helpers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>

#include "numeric/functions.h"
#include "support/diagnostic.h"
#include "support/embedded.h"

namespace tilewright {

std::vector<EmbeddedFile> device_files();

namespace cuda {
namespace {

struct Helper {
  std::string name;
  std::string text;
};

Helper conversion(const ScalarType& type, std::string_view verb, std::string_view what,
                  std::string_view result, std::string_view parameters, std::string body) {
  const bool is_one_line = body.find('\n') == std::string::npos;
  for (std::size_t at = 0; (at = body.find('\n', at)) != std::string::npos;) body.insert(++at, "  ");
  const std::string name = fmt::format("{}_{}", verb, type.name);
  return {name, fmt::format("// {0}: {1}.\n__device__ __forceinline__ {2} {0}({3}) {{{4}{5}{6}}}", name, what,
                            result, parameters, is_one_line ? " " : "\n  ", body, is_one_line ? " " : "\n")};
}

void add_conversions(const ScalarType& type, std::vector<Helper>& all) {
  const CudaSpelling& cuda = type.cuda;
  if (!cuda.widen.empty()) {
    all.push_back(conversion(type, "from", "exact", "float", fmt::format("{} bits", cuda.element),
                             std::string(cuda.widen)));
  }
  if (is_packed(type.id)) {
    all.push_back(conversion(type, "unpack", "one of a byte's two elements", "float", "int byte, int which",
                             fmt::format("return from_{}(byte >> 4 * which);", type.name)));
  }
  if (cuda.narrow.empty()) return;
  all.push_back(
      conversion(type, "to", "to nearest even", cuda.element, "float value", std::string(cuda.narrow)));
  if (type.format.bits == 32) return;
  const std::string twice =
      fmt::format("return (to_{0}(first) & {1:#x}u) | (to_{0}(second) & {1:#x}u) << {2};", type.name,
                  type.format.mask(), type.format.bits);
  all.push_back(conversion(type, "pack", "two neighbours, to nearest even", "unsigned",
                           "float first, float second", cuda.pack.empty() ? twice : std::string(cuda.pack)));
}

Helper device_function(const ElementFunction& function) {
  constexpr std::size_t kLongestLine = 110;
  constexpr std::array kParameters{"float x", "float x, float y", "float x, float y, float z"};
  const std::string head = fmt::format("__device__ __forceinline__ float {}({})", function.device_name,
                                       kParameters.at(function.arity - 1));
  const bool fits = head.size() + function.device_body.size() + 5 <= kLongestLine;
  return {std::string(function.device_name),
          fmt::format("// {}: {}.\n{} {{{}{}{}}}", function.device_name, function.summary, head,
                      fits ? " " : "\n  ", function.device_body, fits ? " " : "\n")};
}

/// Those whose text depends on no instruction.
const std::vector<Helper>& fixed_helpers() {
  static const std::vector<Helper> kAll = [] {
    constexpr std::string_view kMark = "\n\n//@";
    std::vector<Helper> all;
    std::string_view rest = device_files().front().text;
    rest.remove_suffix(1);
    for (std::size_t mark = rest.find(kMark); mark != std::string_view::npos;) {
      rest.remove_prefix(mark + kMark.size());
      mark = rest.find(kMark);
      const std::size_t name_end = rest.find('\n');
      all.push_back(
          {std::string(rest.substr(0, name_end)), std::string(rest.substr(0, mark).substr(name_end + 1))});
    }
    for (const ScalarType& type : kTensorTypes) add_conversions(type, all);
    for (const ElementFunction& function : element_functions()) all.push_back(device_function(function));
    return all;
  }();
  return kAll;
}

/// Whether code calls or instantiates `name`.
bool mentions(std::string_view code, std::string_view name) {
  for (std::size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    const bool starts =
        at == 0 || (std::isalnum(static_cast<unsigned char>(code[at - 1])) == 0 && code[at - 1] != '_');
    if (starts && code.substr(at + name.size()).find_first_of("(<&") == 0) return true;
  }
  return false;
}

/// item(0), item(1), ... with commas, and `separator` instead after every `per_line`.
std::string list(int count, const std::function<std::string(int)>& item, int per_line = 0,
                 std::string_view separator = "") {
  std::string text;
  for (int i = 0; i < count; ++i) {
    if (i > 0) text += per_line > 0 && i % per_line == 0 ? separator : ", ";
    text += item(i);
  }
  return text;
}

std::string placeholders(int first, int count) {
  return list(count, [&](int i) { return fmt::format("%{}", first + i); }, 16, ", \"\n      \"");
}

std::string operands(std::string_view constraint, std::string_view array, int count) {
  return list(
      count, [&](int i) { return fmt::format("\"{}\"({}[{}])", constraint, array, i); }, 8, ",\n        ");
}

std::string words_of(std::string_view pointer) { return fmt::format("((const unsigned*){})", pointer); }

std::string coordinates(int rank, std::string_view pattern) {
  return list(rank, [&](int i) { return fmt::format(fmt::runtime(pattern), "xyzw"[i]); });
}

/// The types of a tensor-core instruction, as PTX and our names spell them.
struct MmaTypes {
  MmaTypes(const MmaAtom& atom, const ir::Ref& a_ref, const ir::Ref& b_ref)
      : d(info(atom.accumulator)),
        a(info(atom.operand_in(a_ref.buffer->element))),
        b(info(atom.operand_in(b_ref.buffer->element))) {}

  [[nodiscard]] std::string name() const {
    return a.id == b.id ? std::string(a.name) : fmt::format("{}_{}", a.name, b.name);
  }
  [[nodiscard]] std::string ptx() const {
    return fmt::format("{}.{}.{}", d.cuda.ptx, a.cuda.ptx, b.cuda.ptx);
  }
  [[nodiscard]] std::string accumulators(int count) const {
    return operands(d.format.is_float() ? "+f" : "+r", "d", count);
  }

  const ScalarType& d;
  const ScalarType& a;
  const ScalarType& b;
};

}  // namespace

bool is_helper_name(std::string_view name) {
  const auto starts = [&](std::string_view prefix) {
    return name.starts_with(prefix) && !name.ends_with('_');
  };
  return std::ranges::find(fixed_helpers(), name, &Helper::name) != fixed_helpers().end() ||
         std::ranges::any_of(std::array{"tma_", "ldmatrix_", "stmatrix_", "mma_", "wgmma_"}, starts);
}

std::string Helpers::use(std::string_view name) {
  const auto found = std::ranges::find(fixed_helpers(), name, &Helper::name);
  ensure(found != fixed_helpers().end(), "an unknown helper");
  return add(std::string(name), found->text);
}

std::string Helpers::add(std::string name, std::string text) {
  if (std::ranges::any_of(used_, [&](const auto& helper) { return helper.first == name; })) return name;
  for (const Helper& other : fixed_helpers()) {
    if (other.name != name && mentions(text, other.name)) use(other.name);
  }
  used_.emplace_back(name, std::move(text));
  return name;
}

/// A name does not tell every modifier, so a second variant in one program gets a number.
std::string Helpers::define(const std::string& stem, std::string_view parameters,
                            const std::string& assembly) {
  for (int variant = 1;; ++variant) {
    const std::string name = variant == 1 ? stem : fmt::format("{}_v{}", stem, variant);
    std::string text =
        fmt::format("__device__ __forceinline__ void {}({}) {{\n  asm volatile(\n      {});\n}}", name,
                    parameters, assembly);
    const auto is_another = [&](const auto& helper) { return helper.first == name && helper.second != text; };
    if (std::ranges::none_of(used_, is_another)) return add(name, std::move(text));
  }
}

std::string Helpers::use(const ir::TmaLoad& load) {
  const int rank = static_cast<int>(load.coordinates.size());
  std::string name = fmt::format("tma_load_{}d", rank);
  std::string parameters =
      fmt::format("void* to, const TensorMap& map, {}, void* barrier", coordinates(rank, "int {}"));
  std::string modifiers;
  std::string extra;
  std::string inputs = R"("r"(shared_address(to)), "l"(&map), "r"(shared_address(barrier)), )" +
                       coordinates(rank, "\"r\"({})");
  int next = 3 + rank;
  if (load.blocks.defined()) {
    name += "_multicast";
    parameters += ", unsigned short blocks";
    modifiers += ".multicast::cluster";
    extra += fmt::format(", %{}", next++);
    inputs += R"(, "h"(blocks))";
  }
  if (load.eviction != ir::Eviction::Normal) {
    const char* policy = load.eviction == ir::Eviction::First ? "evict_first" : "evict_last";
    name += fmt::format("_{}", policy);
    modifiers += ".L2::cache_hint";
    extra += fmt::format(", %{}", next);
    inputs += fmt::format(R"(, "l"({}()))", policy);
  }
  return define(name, parameters,
                fmt::format("\"cp.async.bulk.tensor.{}d.shared::{}.global.mbarrier::complete_tx::bytes{}\"\n"
                            "      \" [%0], [%1, {{{}}}], [%2]{};\"\n      :: {} : \"memory\"",
                            rank, target_.has_multicast ? "cluster" : "cta", modifiers, placeholders(3, rank),
                            extra, inputs));
}

std::string Helpers::use(const ir::TmaStore& store) {
  const int rank = static_cast<int>(store.coordinates.size());
  return define(fmt::format("tma_store_{}d", rank),
                fmt::format("const TensorMap& map, {}, const void* from", coordinates(rank, "int {}")),
                fmt::format("\"cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [%0, {{{}}}], [%1];\"\n"
                            "      :: \"l\"(&map), \"r\"(shared_address(from)), {} : \"memory\"",
                            rank, placeholders(2, rank), coordinates(rank, "\"r\"({})")));
}

std::string Helpers::use(const ir::TmaPrefetch& prefetch) {
  const int rank = static_cast<int>(prefetch.coordinates.size());
  if (rank == 0) return use("prefetch_map");
  return define(
      fmt::format("tma_prefetch_{}d", rank), "const TensorMap& map, " + coordinates(rank, "int {}"),
      fmt::format("\"cp.async.bulk.prefetch.tensor.{}d.L2.global [%0, {{{}}}];\"\n      :: \"l\"(&map), {}",
                  rank, placeholders(1, rank), coordinates(rank, "\"r\"({})")));
}

std::string Helpers::use(const ir::LoadMatrix& load) {
  const int count = load.matrices;
  return define(fmt::format("ldmatrix_x{}{}", count, load.transposed ? "_transposed" : ""),
                "void* to, const void* row",
                fmt::format("\"ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {{{}}}, [%{}];\"\n      : {}\n"
                            "      : \"r\"(shared_address(row)) : \"memory\"",
                            count, load.transposed ? ".trans" : "", placeholders(0, count), count,
                            operands("=r", "((unsigned*)to)", count)));
}

std::string Helpers::use(const ir::StoreMatrix& store) {
  const int count = static_cast<int>(store.values.size()) / 2;
  return define(fmt::format("stmatrix_x{}{}", count, store.transposed ? "_transposed" : ""),
                "void* row, " + coordinates(count, "unsigned {}"),
                fmt::format("\"stmatrix.sync.aligned.m8n8.x{}{}.shared.b16 [%0], {{{}}};\"\n"
                            "      :: \"r\"(shared_address(row)), {} : \"memory\"",
                            count, store.transposed ? ".trans" : "", placeholders(1, count),
                            coordinates(count, "\"r\"({})")));
}

std::string Helpers::use(const ir::Mma& mma) {
  const MmaTypes types(*mma.atom, mma.a, mma.b);
  const std::string shape =
      fmt::format("m{}n{}k{}", mma.atom->rows, mma.atom->most_columns, mma.atom->depth());
  return define(
      fmt::format("mma_{}_{}", shape, types.name()),
      fmt::format("{}* d, const void* a, const void* b", types.d.cuda.element),
      fmt::format("\"mma.sync.aligned.{}.row.col.{}.{}\"\n"
                  "      \" {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};\"\n"
                  "      : {}\n      : {},\n        {}",
                  shape, types.ptx(), types.d.cuda.ptx, types.accumulators(4),
                  operands("r", words_of("a"), 4), operands("r", words_of("b"), 2)));
}

std::string Helpers::use(const ir::Wgmma& wgmma) {
  const MmaAtom& atom = *wgmma.atom;
  const MmaTypes types(atom, wgmma.a, wgmma.b);
  const bool a_in_registers = wgmma.a.buffer->scope == ir::Scope::Local;
  const bool may_overwrite = wgmma.accumulate.defined();
  const int count = wgmma.n * atom.rows / atom.threads;
  const int a_count = a_in_registers ? 4 : 1;
  const std::string shape = fmt::format("m{}n{}k{}", atom.rows, wgmma.n, atom.depth());

  std::string modifiers = may_overwrite ? "p" : "1";
  if (types.d.format.is_float()) modifiers += ", 1, 1";  // Neither operand is negated.
  if (atom.transposes && !a_in_registers) modifiers += wgmma.a_transposed ? ", 1" : ", 0";
  if (atom.transposes) modifiers += wgmma.b_transposed ? ", 1" : ", 0";
  const std::string a = placeholders(count + 1, a_count);
  const std::string predicate = fmt::format("{{ .reg .pred p; setp.ne.b32 p, %{}, 0; ", count + 1 + a_count);
  return define(
      fmt::format("wgmma_{}_{}", shape, types.name()),
      fmt::format("{}* d, {} a, unsigned long long b{}", types.d.cuda.element,
                  a_in_registers ? "const void*" : "unsigned long long",
                  may_overwrite ? ", int accumulate" : ""),
      fmt::format("\"{}wgmma.mma_async.sync.aligned.{}.{} {{\"\n      \"{}}},\"\n"
                  "      \" {}, %{}, {};{}\"\n      : {}\n      : \"l\"(b), {}{}",
                  may_overwrite ? predicate : "", shape, types.ptx(), placeholders(0, count),
                  a_in_registers ? "{" + a + "}" : a, count, modifiers, may_overwrite ? " }" : "",
                  types.accumulators(count), a_in_registers ? operands("r", words_of("a"), 4) : "\"l\"(a)",
                  may_overwrite ? ", \"r\"(accumulate)" : ""));
}

std::string Helpers::text() const {
  std::string all;
  for (const auto& [name, text] : used_) all += text + "\n\n";
  return all;
}

}  // namespace cuda
}  // namespace tilewright
