#include "runner/encoding.h"

#include <nlohmann/json.hpp>

#include "gpu/compiler.h"
#include "runner/tracing.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

#define TW_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace tilewright {

TW_FIELDS(Span, line, column, length)
TW_FIELDS(Fix, title, span, replacement)
TW_FIELDS(Diagnostic, span, message, severity, fixes)
TW_FIELDS(Failure, kind, diagnostics)
TW_FIELDS(Sizes, values)
TW_FIELDS(PerAxis<std::optional<std::int64_t>>, values)
TW_FIELDS(GroupRouting, skew, seed, counts)
TW_FIELDS(Overrides, sizes, knobs, type, layout, sm_count)

// A card's process takes sizes, strides and scalars from the arguments.
TW_FIELDS(Tensor, name, axes, type, strided, constant, blocks)
TW_FIELDS(Formula, kind, number, index, operands)
TW_FIELDS(Scalar, name)
TW_FIELDS(Contraction, lhs, rhs, lhs_formula, rhs_formula)
TW_FIELDS(Grouping, ends, routing)
TW_FIELDS(ResultFormula, tensor, formula)
TW_FIELDS(Workload, tensors, scalars, formula, product, result, second_product, further_results, groups)

namespace ir {
TW_FIELDS(Arguments, sizes, strides, scalars, ends)
TW_FIELDS(Origin, steps, loop, operation)
}  // namespace ir

namespace trace {
TW_FIELDS(Label, activity, text, origin)
TW_FIELDS(Interval, begin, end, label)
TW_FIELDS(Bar::Tile, b, m, n)
TW_FIELDS(Bar, sm, row, block, group, tile, phases)
TW_FIELDS(Lane, kind, name, intervals)
TW_FIELDS(Block, number, sm, lanes)
TW_FIELDS(Provenance, schedule, device, arch, date, sizes, sm_count, untraced_us, traced_us)
TW_FIELDS(Trace, provenance, labels, bars, blocks, notes)
}  // namespace trace

namespace launch_rules {
TW_FIELDS(TensorMapShape, data_type, element_bytes, rank, extents, stride_bytes, box, swizzle_bytes,
          is_streamed)
}

namespace check {
TW_FIELDS(Fault, kind, message)
TW_FIELDS(CheckReport, ran_on, fault, relative_error, compared, elements, coverage, seed, warnings)
}  // namespace check

namespace gpu {
TW_FIELDS(Card, index, name, major, minor, arch, multiprocessors, memory_bytes, l2_bytes, clock_mhz,
          memory_bytes_per_second)
TW_FIELDS(Library, name, found, version, path, problem)
TW_FIELDS(Inventory, host, cores, cards, libraries, why_no_gpu)
TW_FIELDS(Translation, source, arch, options)
TW_FIELDS(Binary, cubin, ptx, log)
TW_FIELDS(Assembly, text, cuda_lines)
TW_FIELDS(KernelShape, symbol, block, cluster, shared_bytes, overlaps_predecessor)
TW_FIELDS(Operand, kind, value)
TW_FIELDS(ScriptedTensorMap, address, shape)
TW_FIELDS(ScriptedLaunch, kernel, grid, operands)
TW_FIELDS(Script, workload, arguments, workspace_bytes, zeroed_bytes, tensor_maps, launches, promotion_depth,
          timeout_seconds, stamps_offset, stamp_words, reads_packed)
TW_FIELDS(TimingOptions, method, quick, cublas, give_up_above_us)
TW_FIELDS(Timing, median, p20, p80, samples)
TW_FIELDS(Baseline, timing, algorithm, omits, kind, labelled_us)
TW_FIELDS(Comparison, ours, cublas, why_no_cublas, calls_per_sample, clock_mhz, throttle)
TW_FIELDS(Counter, key, label, group, unit, value)
TW_FIELDS(TracedLaunch, name, us, blocks, threads, registers, shared_bytes)
TW_FIELDS(CallProfile, launches, counters)
TW_FIELDS(Profile, ours, cublas, cublas_note, why_no_counters)
}  // namespace gpu

TW_FIELDS(Request, text, overrides, arch, gpu, timeout_seconds, compile_seconds)
TW_FIELDS(CompileOptions, ptx, cubin, sass)
TW_FIELDS(KernelReport, symbol, registers, spill_bytes, stack_bytes, shared_bytes, grid, block, cluster)
TW_FIELDS(CompileReport, arch, kernels, main_kernel, warnings, log, ptx, cubin, sass, why_no_sass)
TW_FIELDS(CheckSettings, on, seed, infinities)
TW_FIELDS(CheckOutcome, ok, ran_on, device, arch, sizes, seed, relative_error, bound, failure, notes,
          warnings, compared, elements, inconclusive)
TW_FIELDS(Measurement, sizes, dtype, layout, knobs, device, ok, failure, relative_error, times, registers,
          spill_bytes, shared_bytes, warnings, products, routing)
TW_FIELDS(ProfileOptions, cublas)
TW_FIELDS(ProfileReport, sizes, dtype, layout, device, profile, warnings, routing)
TW_FIELDS(Job<CompileOptions>, request, options)
TW_FIELDS(Job<CheckSettings>, request, options)
TW_FIELDS(Job<BenchOptions>, request, options)
TW_FIELDS(Job<ProfileOptions>, request, options)
TW_FIELDS(TraceOptions, most_blocks, detailed_blocks, most_stamps)
TW_FIELDS(TraceReport, trace, warnings)
TW_FIELDS(Job<TraceOptions>, request, options)
TW_FIELDS(LoadJob, cubin, kernels)
TW_FIELDS(CardJob<CheckSettings>, script, options)
TW_FIELDS(CardJob<BenchOptions>, script, options)
TW_FIELDS(CardJob<ProfileOptions>, script, options)

template <typename Message>
std::string encode(const Message& message) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(message), bytes);
  return bytes;
}

template <typename Message>
Result<Message> decode(std::string_view bytes) {
  try {
    return nlohmann::json::from_cbor(bytes).get<Message>();
  } catch (const nlohmann::json::exception& error) {
    return fail(FailureKind::Internal,
                std::string("client and worker are different builds of Tilewright: ") + error.what());
  }
}

#define TW_MESSAGE(Message)                    \
  template std::string encode(const Message&); \
  template Result<Message> decode(std::string_view);

TW_MESSAGE(Failure)
TW_MESSAGE(gpu::Inventory)
TW_MESSAGE(Job<CompileOptions>)
TW_MESSAGE(CompileReport)
TW_MESSAGE(Job<CheckSettings>)
TW_MESSAGE(CheckOutcome)
TW_MESSAGE(Job<BenchOptions>)
TW_MESSAGE(Measurement)
TW_MESSAGE(Job<ProfileOptions>)
TW_MESSAGE(ProfileReport)
TW_MESSAGE(Job<TraceOptions>)
TW_MESSAGE(TraceReport)
TW_MESSAGE(gpu::Translation)
TW_MESSAGE(gpu::Binary)
TW_MESSAGE(LoadJob)
TW_MESSAGE(std::vector<std::int64_t>)
TW_MESSAGE(CardJob<CheckSettings>)
TW_MESSAGE(check::CheckReport)
TW_MESSAGE(CardJob<BenchOptions>)
TW_MESSAGE(gpu::Comparison)
TW_MESSAGE(CardJob<ProfileOptions>)
TW_MESSAGE(gpu::Profile)
TW_MESSAGE(gpu::Script)
TW_MESSAGE(std::vector<std::uint32_t>)

}  // namespace tilewright
