#include "export/signature.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "export/text.h"

namespace tilewright {
namespace {

constexpr std::size_t kLongestName = 100;

/// Keywords of C and C++, and the global names and macros of a CUDA file that the C library does not export.
constexpr std::string_view kTakenNames =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete "
    "do"
    " double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct"
    " switch template this thread_local throw true try typedef typeid typename typeof union unsigned using"
    " virtual void volatile while xor xor_eq"
    " main std nv min max norm rsqrt half half2 dim3 float2 float3 float4 int2 int3 int4 uint ulong ushort"
    " threadIdx blockIdx blockDim gridDim warpSize assert offsetof alloca atexit linux unix NULL EOF NAN"
    " INFINITY FILE tilewright_benchmark ";

bool is_word_character(unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); }

bool in_c_library(const std::string& name) {
  // A look-up in libm also searches libc.
  static void* const library = ::dlopen("libm.so.6", RTLD_LAZY);
  return library != nullptr && ::dlsym(library, name.c_str()) != nullptr;
}

/// CUstream, CU_MEMORYTYPE_HOST, CUDA_VERSION, CUBLAS_OP_N; but not CUTLASS_like.
bool is_driver_name(const std::string& name) {
  return name.starts_with("CUDA") || name.starts_with("CUBLAS") ||
         (name.starts_with("CU") && std::isupper(static_cast<unsigned char>(name[2])) == 0);
}

bool is_taken(const std::string& name) {
  const auto is_api = [&](std::string_view prefix) {
    return name.starts_with(prefix) && std::isupper(static_cast<unsigned char>(name[prefix.size()])) != 0;
  };
  return kTakenNames.find(" " + name + " ") != std::string_view::npos || name.ends_with("_t") ||
         is_api("cu") || is_api("cuda") || is_api("cublas") || is_driver_name(name) || in_c_library(name);
}

bool is_identifier(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, is_word_character) &&
         std::isalpha(static_cast<unsigned char>(name[0])) != 0;
}

std::string checked(const std::string& name) {
  ensure(std::ranges::all_of(name, is_word_character), "a declared name is no identifier");
  return name;
}

/// A dense tensor's batch axis makes no difference to a call with b = 1.
Workload without_batch(Workload workload) {
  for (Tensor& tensor : workload.tensors) {
    if (!tensor.strided) std::erase(tensor.axes, Axis::B);
  }
  return workload;
}

}  // namespace

std::string launcher_name(std::string_view stem) {
  constexpr std::string_view kFiller = "matmul";
  std::string name(stem.substr(0, kLongestName - (2 * (kFiller.size() + 1))));
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c); }, '_');
  if (name.empty()) return std::string(kFiller);
  if (name.ends_with("_t")) name = fmt::format("{}_{}", name, kFiller);
  return is_identifier(name) && !is_taken(name) ? name : fmt::format("{}_{}", kFiller, name);
}

namespace exporting {

std::string tensor_name(const Workload& workload, int tensor) {
  return checked(workload.tensors[tensor].name) + (tensor > kTensorC ? "_data" : "");
}

std::string scalar_name(const Scalar& scalar) { return checked(scalar.name) + "_value"; }

std::string stride_name(const Workload& workload, int tensor, int axis_index) {
  const Tensor& declared = workload.tensors[tensor];
  return fmt::format("{}_stride_{}", checked(declared.name), name_of(declared.axes[axis_index]));
}

std::vector<HostParameter> parameters_of(const Workload& workload) {
  std::vector<HostParameter> parameters;
  parameters.reserve(workload.tensors.size());
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    parameters.push_back({workload.is_result(i) ? "void*" : "const void*", tensor_name(workload, i)});
  }
  for (const Scalar& scalar : workload.scalars) parameters.push_back({"float", scalar_name(scalar)});
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    const Tensor& tensor = workload.tensors[i];
    for (int axis = 0; tensor.strided && axis + 1 < std::ssize(tensor.axes); ++axis) {
      parameters.push_back({"int64_t", stride_name(workload, i, axis)});
    }
  }
  for (const Axis axis : kAxes) parameters.push_back({"int64_t", std::string(name_of(axis))});
  parameters.push_back({"void*", "workspace"});
  parameters.push_back({"cudaStream_t", "stream"});
  return parameters;
}

std::string parameter_names(const Workload& workload) {
  std::string names;
  for (const HostParameter& parameter : parameters_of(workload))
    names += (names.empty() ? "" : ", ") + parameter.name;
  return names;
}

std::string workspace_prototype(std::string_view name) {
  return fmt::format("size_t {}_workspace_bytes(int64_t b, int64_t m, int64_t n, int64_t k)", name);
}

std::string launcher_prototype(const Workload& workload, std::string_view name) {
  std::string list;
  for (const auto& [type, parameter] : parameters_of(workload)) {
    if (!list.empty()) list += parameter == "b" ? ",\n    " : ", ";
    list += fmt::format("{} {}", type, parameter);
  }
  return fmt::format("cudaError_t {}(\n    {})", name, list);
}

std::string declarations_of(const Workload& workload) {
  std::string text;
  for (const Tensor& tensor : workload.tensors) {
    std::vector<std::string> axes(tensor.axes.size());
    std::ranges::transform(tensor.axes, axes.begin(), [&](Axis axis) { return tensor.index_text(axis); });
    text += fmt::format("tensor {}[{}] {}{}{}\n", checked(tensor.name), join(axes), name_of(tensor.type),
                        tensor.strided ? " strided" : "", tensor.constant ? " constant" : "");
  }
  if (workload.grouped())
    text += fmt::format("group m by {}\n", checked(workload.tensors[workload.groups.ends].name));
  for (const Scalar& scalar : workload.scalars) {
    text += fmt::format("scalar {} = {}\n", checked(scalar.name), scalar.sample);
  }
  return text + computes_text(workload);
}

void check_name(std::string_view name) {
  if (is_identifier(name) && !is_taken(std::string(name))) return;
  const std::string reason =
      is_identifier(name)
          ? "C, C++ or CUDA uses it"
          : fmt::format("a name is a letter, then letters, digits and '_', {} at most", kLongestName);
  throw Refusal({}, fmt::format("the launcher cannot be called '{}': {}; try '{}'", escape_for_comment(name),
                                reason, launcher_name(name)));
}

const Workload& common_workload(std::span<const ScheduledProgram> programs) {
  ensure(!programs.empty(), "nothing to export");
  const auto batched =
      std::ranges::find_if(programs, [](const auto& entry) { return entry.program.workload.has_b(); });
  const Workload& common = (batched != programs.end() ? *batched : programs.front()).program.workload;
  for (const ScheduledProgram& entry : programs) {
    if (entry.program.trace)
      throw Refusal({}, "a kernel with time stamps in it is for tracing, and is not exported");
    const auto comparable = [&](const Workload& workload) {
      Workload copy = entry.program.workload.has_b() ? workload : without_batch(workload);
      for (Scalar& scalar : copy.scalars) scalar.sample = 1;
      return declarations_of(copy);
    };
    const std::string ours = comparable(entry.program.workload);
    const std::string theirs = comparable(common);
    if (ours == theirs) continue;
    std::vector<std::string_view> left = lines_of(theirs);
    std::vector<std::string_view> right = lines_of(ours);
    (left.size() < right.size() ? left : right).emplace_back("no further result");
    const auto [first, second] = std::ranges::mismatch(left, right);
    const ScheduledProgram& leader = batched != programs.end() ? *batched : programs.front();
    const bool named = !leader.label.empty() && leader.label != entry.label;
    throw Refusal(
        {}, fmt::format("these schedules cannot share a launcher: one{} has '{}' and another{} '{}'; "
                        "export them to separate files",
                        named ? " (" + leader.label + ")" : "", *first, named ? " (" + entry.label + ")" : "",
                        *second));
  }
  return common;
}

}  // namespace exporting
}  // namespace tilewright
