#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyze/advice.h"
#include "ir/operands.h"

namespace tilewright::analyze {
namespace {

// Below these, a flaw is not worth a line.
constexpr double kConflictExcess = 1.1;
constexpr double kSectorExcess = 1.4;
constexpr double kIdleShare = 0.25;
constexpr double kImbalance = 0.12;
constexpr double kStalls = 8;
constexpr double kStalledShare = 0.08;
constexpr double kLeastWeight = 0.005;
constexpr double kRereads = 4;
/// What a block loses, as a share of its time, when TMA fills one operand's tile with zeros.
constexpr double kZeroFillCost = 0.4;

std::string count(double number) { return with_commas(std::llround(number)); }
std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

class FindingCollector {
 public:
  FindingCollector(const Schedule& schedule, const Analysis& analysis)
      : schedule_(&schedule),
        nest_(&schedule.nest),
        analysis_(&analysis),
        main_(&analysis.kernels[analysis.main]) {}

  std::vector<Finding> run() {
    for (int index = 0; index < std::ssize(analysis_->accesses); ++index) inspect_access(index);
    inspect_reuse();
    inspect_grid();
    inspect_time();
    inspect_edge(kTensorA, Axis::M);
    inspect_edge(kTensorB, Axis::N);
    return std::move(found_);
  }

 private:
  void add(double weight, Finding finding) {
    if (weight < kLeastWeight) return;
    finding.weight = weight;
    const auto same = [&](const Finding& other) {
      return other.kind == finding.kind && other.subject == finding.subject;
    };
    if (std::ranges::none_of(found_, same)) found_.push_back(std::move(finding));
  }

  template <typename Wanted>
  [[nodiscard]] int bind_step(const Wanted& wanted) const {
    for (const LoopId id : nest_->order) {
      if (wanted(nest_->loops[id].binding)) return nest_->loops[id].bind_step;
    }
    return -1;
  }

  [[nodiscard]] const Cache* cache_named(const std::string& name) const {
    const auto found = std::ranges::find(nest_->caches, name, &Cache::name);
    return found == nest_->caches.end() ? nullptr : &*found;
  }

  /// The cache that is filled straight from the tensor of that name.
  [[nodiscard]] const Cache* cache_of(const std::string& name) const {
    const auto found = std::ranges::find_if(nest_->caches, [&](const Cache& cache) {
      return cache.source < 0 && schedule_->workload.tensors[cache.tensor].name == name;
    });
    return found == nest_->caches.end() ? nullptr : &*found;
  }

  [[nodiscard]] int blame(const Access& access) const {
    if (const Cache* cache = cache_named(access.buffer)) {
      return std::max({cache->step, cache->storage_order_step, cache->align_step, cache->swizzle_step});
    }
    if (const Cache* cache = cache_of(access.buffer)) return cache->step;
    if (access.scope == ir::Scope::Shared && !access.origin.steps.empty()) return access.origin.steps.front();
    return bind_step([](Binding binding) { return binding == Binding::ThreadX || binding == Binding::Warp; });
  }

  void inspect_access(int index) {
    const Access& access = analysis_->accesses[index];
    const Subject subject{access.buffer, access.writes};
    const std::string what = (access.writes ? "writes of " : "reads of ") + access.buffer;
    double transactions = 0;
    for (const Access& other : analysis_->accesses) transactions += other.transactions;
    const double share = access.transactions / transactions;
    const double wasted = share * (1 - (1 / access.excess()));
    if (access.bank_ways > 1 && access.excess() >= kConflictExcess) {
      add(wasted, {FindingKind::BankConflicts, subject,
                   fmt::format("{} conflict {} ways", what, access.bank_ways), blame(access), index});
    }
    if (access.scope != ir::Scope::Global || access.kernel != main_->kernel) return;
    if (access.excess() >= kSectorExcess) {
      add(wasted, {FindingKind::Uncoalesced, subject,
                   fmt::format("{} are scattered: a warp touches {} sectors where {} would do", what,
                               access.sectors, access.least_sectors),
                   blame(access), index});
    }
    const Cache* const cache = access.writes ? nullptr : cache_of(access.buffer);
    const bool is_copy =
        cache != nullptr && cache->scope == ir::Scope::Shared && access.method != AccessMethod::Tma;
    if (is_copy &&
        bytes_for(cache->vector, schedule_->workload.tensors[cache->tensor].type) < kWidestAccess) {
      add(share / 4, {FindingKind::NarrowCopy,
                      {cache->name},
                      fmt::format("{} is filled {} bytes a lane at a time, where one access can take {}",
                                  cache->name, access.worst.bytes, kWidestAccess),
                      cache->step,
                      index});
    }
  }

  [[nodiscard]] double bytes_read(const std::string& buffer) const {
    double bytes = 0;
    for (const Access& access : analysis_->accesses) {
      if (access.kernel == main_->kernel && !access.writes && access.buffer == buffer) bytes += access.bytes;
    }
    return bytes;
  }

  void inspect_reuse() {
    const Workload& workload = schedule_->workload;
    const int threads_step = bind_step(is_thread);
    if (analysis_->tensor_cores || main_->products == 0) return;
    if (plan_product(workload).type() != DataType::F32) {
      add(1,
          {FindingKind::NoTensorCores,
           {},
           fmt::format("{} is multiplied without tensor cores: tensorize the innermost loops, as the samples "
                       "for mma and wgmma do",
                       name_of(workload.input_type()))});
    }
    double operand_bytes = 0;
    double unstaged_bytes = 0;
    for (const int tensor : {kTensorA, kTensorB}) {
      const auto shared = std::ranges::find_if(nest_->caches, [&](const Cache& cache) {
        return cache.tensor == tensor && cache.scope == ir::Scope::Shared;
      });
      const bool is_staged = shared != nest_->caches.end();
      const double bytes = bytes_read(is_staged ? shared->name : workload.tensors[tensor].name);
      operand_bytes += bytes;
      unstaged_bytes += is_staged ? 0 : bytes;
    }
    if (main_->bound == Bound::Dram || operand_bytes == 0) return;
    if (unstaged_bytes >= kRereads * analysis_->traffic.l2) {
      add(0.5, {FindingKind::Unstaged,
                {},
                fmt::format("a block's threads read each value from global memory {} times over",
                            count(unstaged_bytes / analysis_->traffic.l2)),
                threads_step});
    }
    // Results of 4×4 a thread give 2 multiplications a value, and 8×8 give 4.
    const double reuse = analysis_->flops / 2 / (operand_bytes * 8 / bits_of(workload.input_type()));
    for (const int enough : {2, 4}) {
      if (reuse >= 0.95 * enough || main_->bound == Bound::Launch) continue;
      add((1 - (reuse / enough)) / 2,
          {FindingKind::LittleReuse,
           {.wanted_reuse = enough},
           fmt::format(
               "a thread makes only {:.2g} multiplication{} for each value that it loads, not {} or more",
               reuse, fmt::format("{:.2g}", reuse) == "1" ? "" : "s", enough),
           threads_step});
      break;
    }
  }

  void inspect_grid() {
    const int blocks_step = bind_step(is_block);
    const int sm_count = analysis_->card.sm_count;
    if (static_cast<double>(main_->blocks) < (1 - kIdleShare) * sm_count) {
      add(main_->imbalance,
          {FindingKind::FewBlocks,
           {},
           fmt::format("{} block{} on {} SMs", main_->blocks, main_->blocks == 1 ? "" : "s", sm_count),
           blocks_step});
    } else if (main_->imbalance >= kImbalance && main_->tiles > sm_count) {
      add(main_->imbalance, {FindingKind::UnevenWaves,
                             {},
                             fmt::format("{} tiles do not share out evenly: the SMs are idle {} of the time",
                                         with_commas(main_->tiles), percent(main_->imbalance)),
                             blocks_step});
    }
    if (analysis_->padding_waste >= kIdleShare) {
      const bool short_warp = main_->threads < kWarpSize;
      add(analysis_->padding_waste,
          {FindingKind::Padding,
           {},
           fmt::format("{} of the multiplications fall on {}", percent(analysis_->padding_waste),
                       short_warp
                           ? fmt::format("idle lanes: a block has {} of a warp's 32 threads", main_->threads)
                           : "padding or idle lanes"),
           short_warp ? bind_step(is_thread) : blocks_step});
    }
  }

  /// With a wave or two, the blocks at the edge set the kernel's time.
  void inspect_edge(int tensor, Axis axis) {
    if (nest_->groups && axis == Axis::M) return;
    const Split* split = nest_->first_split(axis);
    const auto cache = std::ranges::find_if(
        nest_->caches, [&](const Cache& each) { return each.tensor == tensor && each.via == Via::Tma; });
    if (split == nullptr || split->last_start.defined() || cache == nest_->caches.end() || main_->waves > 2 ||
        main_->bound == Bound::Dram) {
      return;
    }
    const std::int64_t tile = nest_->tile_of(*split);
    const std::int64_t size = schedule_->workload.sizes[axis].value;
    const std::int64_t outside = (tile - (size % tile)) % tile;
    const double share = static_cast<double>(outside) / static_cast<double>(tile);
    if (size < tile || share < kIdleShare) return;
    add(kZeroFillCost * share,
        {FindingKind::ZeroFill,
         {cache->name},
         fmt::format("the last tile of {0} runs {1} past the edge, and TMA fills in zeros more slowly than "
                     "it loads: make the first cut of {0} a split by factors with tail=shift, such as "
                     "split({0}, {2}, tail=shift)",
                     name_of(axis), outside, tile),
         nest_->loops[split->pieces.front()].step});
  }

  void inspect_time() {
    const int cache_step = nest_->caches.empty() ? -1 : nest_->caches.front().step;
    if (main_->wanted_registers > main_->registers) {
      add(1, {FindingKind::Spills,
              {},
              fmt::format("a thread needs about {} registers, and can have {}", main_->wanted_registers,
                          main_->registers),
              nest_->occupancy.step >= 0 ? nest_->occupancy.step : bind_step(is_thread)});
    }
    if (main_->stalls > kStalls && main_->stalled_share >= kStalledShare) {
      add(main_->stalled_share,
          {FindingKind::Stalls,
           {},
           fmt::format(
               "a warp waits for global memory {} times in a row, with nothing fetched ahead: {} of the time",
               count(main_->stalls), percent(main_->stalled_share)),
           cache_step});
    }
    if (main_->bound == Bound::L1) {
      add(kLeastWeight, {FindingKind::L1Bound,
                         {},
                         "loads from L1 and shared memory take longer than the arithmetic",
                         cache_step});
    } else if (main_->bound == Bound::L2 && analysis_->traffic.l2 >= 2 * analysis_->traffic.dram) {
      add(kLeastWeight,
          {FindingKind::L2Bound,
           {},
           fmt::format("tiles are so small that L2 is the limit: it delivers {} times the tensors' bytes",
                       count(analysis_->traffic.l2 / analysis_->traffic.dram)),
           cache_step});
    }
  }

  const Schedule* schedule_;
  const Nest* nest_;
  const Analysis* analysis_;
  const KernelFigures* main_;
  std::vector<Finding> found_;
};

}  // namespace

std::string_view name_of(FindingKind kind) {
  constexpr std::array<std::string_view, 16> kNames{
      "bank_conflicts",  "uncoalesced", "narrow_copy",   "unstaged",      "little_reuse", "few_blocks",
      "uneven_waves",    "padding",     "stalls",        "spills",        "l1_bound",     "l2_bound",
      "no_tensor_cores", "zero_fill",   "long_epilogue", "long_reduction"};
  return kNames[static_cast<int>(kind)];
}

std::vector<Finding> diagnose(const Schedule& schedule, const Analysis& analysis) {
  return analysis.kernels.empty() ? std::vector<Finding>() : FindingCollector(schedule, analysis).run();
}

}  // namespace tilewright::analyze
