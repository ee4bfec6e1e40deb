#include "analyze/proposals.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "ir/operands.h"
#include "language/edit.h"
#include "support/interruption.h"

namespace tilewright::analyze {
namespace {

using enum FindingKind;

/// A schedule's text under several edits, each of which names lines as they were before any.
class EditedText {
 public:
  explicit EditedText(std::string_view text) : text_(text) {}

  /// An empty value removes the option.
  EditedText& option(int line, std::string_view name, std::string_view value) {
    text_ = language::set_option(text_, line, name, value);
    return *this;
  }
  EditedText& argument(int line, int position, std::string_view value) {
    text_ = language::set_argument(text_, line, position, value);
    return *this;
  }
  /// Line 0 is none.
  EditedText& remove(int line) { return line == 0 ? *this : add({line, {}}); }
  EditedText& insert_before(int line, std::string statement) { return add({line, std::move(statement)}); }
  EditedText& append(std::string statement) {
    appended_.push_back(std::move(statement));
    return *this;
  }

  [[nodiscard]] std::string text() const {
    std::string text = text_;
    for (const std::string& statement : appended_) text = language::append_statement(text, statement);
    for (const auto& [line, statement] : std::views::reverse(changes_)) {
      text = statement.empty() ? language::remove_statement(text, line)
                               : language::insert_statement(text, line - 1, statement);
    }
    return text;
  }

 private:
  using Change = std::pair<int, std::string>;

  EditedText& add(Change change) {
    const auto place = std::ranges::upper_bound(changes_, change.first, {}, &Change::first);
    changes_.insert(place, std::move(change));
    return *this;
  }

  std::string text_;
  std::vector<Change> changes_;  ///< By line.
  std::vector<std::string> appended_;
};

bool only_along(const Loop& loop, Axis axis) {
  PerAxis<bool> only;
  only[axis] = true;
  return loop.axes == only;
}

class Proposer {
 public:
  Proposer(std::string_view text, const Schedule& schedule, const std::vector<Finding>& findings)
      : text_(text),
        schedule_(&schedule),
        nest_(&schedule.nest),
        findings_(&findings),
        element_bytes_(bytes_of(plan_product(schedule.workload).type())) {}

  std::vector<Proposal> run(const Overrides& overrides) {
    for (const Cache& cache : nest_->caches) {
      if (cache.scope != ir::Scope::Shared || cache.via == Via::Tma) continue;
      lay_out(cache);
      refill(cache);
    }
    spread();
    swap_threads();
    write_wider();
    give_threads_more();
    stage_operands();
    propose_pipeline();
    propose_split_k();
    if (nest_->occupancy.step >= 0)
      offer({Spills}, "remove the `occupancy` step", unedited().remove(line(nest_->occupancy.step)));
    for (const Knob& knob : schedule_->knobs) {
      if (!overrides.knobs.contains(knob.name)) turn(knob);
    }
    return std::move(proposals_);
  }

 private:
  [[nodiscard]] EditedText unedited() const { return EditedText(text_); }
  [[nodiscard]] int line(int step) const { return step < 0 ? 0 : schedule_->steps[step].span.line; }
  [[nodiscard]] std::string name(std::string_view wanted) const {
    return language::unused_name(text_, wanted);
  }
  [[nodiscard]] std::string widest() const { return std::to_string(kWidestAccess / element_bytes_); }

  [[nodiscard]] bool is_found(const std::vector<FindingKind>& kinds,
                              const std::optional<Subject>& about = {}) const {
    return std::ranges::any_of(*findings_, [&](const Finding& finding) {
      return std::ranges::count(kinds, finding.kind) > 0 && (!about || finding.subject == *about);
    });
  }

  void offer(std::vector<FindingKind> aims, std::string title, const EditedText& edited) {
    if (is_found(aims)) keep({std::move(title), edited.text(), std::move(aims)});
  }

  void keep(Proposal proposal) {
    check_interruption();
    if (proposal.text != text_ && seen_.insert(proposal.text).second)
      proposals_.push_back(std::move(proposal));
  }

  template <typename Wanted>
  [[nodiscard]] const Loop* first_loop(const Wanted& wanted) const {
    const auto found =
        std::ranges::find_if(nest_->order, [&](LoopId id) { return wanted(nest_->loops[id]); });
    return found == nest_->order.end() ? nullptr : &nest_->loops[*found];
  }
  [[nodiscard]] const Loop* bound_to(Binding binding) const {
    return first_loop([&](const Loop& loop) { return loop.binding == binding; });
  }
  [[nodiscard]] const Loop* outer_k_loop() const {
    return first_loop([](const Loop& loop) { return loop.reducing() && loop.binding == Binding::Serial; });
  }

  /// The nearest values and the two ends.
  void turn(const Knob& knob) {
    const auto count = std::ssize(knob.choices);
    const auto now = std::ranges::find(knob.choices, knob.value) - knob.choices.begin();
    for (const std::ptrdiff_t index : {now + 1, now - 1, count - 1, std::ptrdiff_t{0}}) {
      if (index < 0 || index >= count) continue;
      const std::string& value = knob.choices[index];
      keep(
          {fmt::format("set `{}` to {}", knob.name, value), language::set_knob(text_, knob.name, value), {}});
    }
  }

  void lay_out(const Cache& cache) {
    const bool conflicts = is_found({BankConflicts}, Subject{cache.name, false}) ||
                           is_found({BankConflicts}, Subject{cache.name, true});
    if (!conflicts && !is_found({L1Bound})) return;
    const std::vector<FindingKind> aims{BankConflicts, L1Bound};
    const EditedText bare = unedited().remove(line(cache.align_step)).remove(line(cache.swizzle_step));
    const bool replaces = cache.align_step >= 0 || cache.swizzle_step >= 0;
    std::vector<std::string> steps;
    for (int bytes = 4; bytes <= 2 * kWidestAccess; bytes *= 2) {
      // A row stride of an odd number of accesses puts the rows of a column in different banks.
      const int modulus = bytes == 4 ? 128 : 2 * bytes;
      steps.push_back(fmt::format("storage_align({}, {}, {})", cache.name, modulus / element_bytes_,
                                  bytes / element_bytes_));
    }
    steps.push_back(fmt::format("swizzle({})", cache.name));
    for (const std::string& step : steps) {
      offer(aims, replaces ? fmt::format("use `{}` instead", step) : fmt::format("add `{}`", step),
            EditedText(bare).append(step));
    }
    if (replaces) offer(aims, fmt::format("leave the rows of {} unpadded", cache.name), bare);

    std::vector<Axis> order =
        cache.storage_order.empty() ? schedule_->workload.tensors[cache.tensor].axes : cache.storage_order;
    std::swap(order[order.size() - 2], order.back());
    std::string transpose = "storage_order(" + cache.name;
    for (const Axis axis : order) transpose += fmt::format(", {}", name_of(axis));
    transpose += ')';
    const EditedText transposed = EditedText(bare).remove(line(cache.storage_order_step)).append(transpose);
    offer(aims, fmt::format("use `{}`", transpose), transposed);
    for (const std::string& step : {steps[0], steps[2]}) {
      offer(aims, fmt::format("use `{}` and `{}`", transpose, step), EditedText(transposed).append(step));
    }
  }

  /// The copy as wide and as plain as it can be, into a tile that lies as its source does. Returns the words
  /// for the padding that it adds, if any.
  std::string copy_plainly(EditedText& edited, const Cache& cache) const {
    const int at = line(cache.step);
    edited.option(at, "order", "").option(at, "along", "").option(at, "vector", widest());
    edited.remove(line(cache.storage_order_step)).remove(line(cache.align_step));
    const bool rows_are_read_across =
        schedule_->workload.tensors[cache.tensor].axes.back() == Axis::K || nest_->tensorization;
    if (!rows_are_read_across || cache.swizzle_step >= 0) return {};
    const std::string padding =
        fmt::format("storage_align({}, {}, {})", cache.name, 2 * kWidestAccess / element_bytes_, widest());
    edited.append(padding);
    return fmt::format(", with `{}`", padding);
  }

  void refill(const Cache& cache) {
    const int at = line(cache.step);
    const std::vector<FindingKind> aims{Uncoalesced, NarrowCopy, BankConflicts, L1Bound};
    if (cache.share_out == ShareOut::Blocked) {
      offer(aims,
            fmt::format("give neighbouring threads neighbouring elements of {}: `order=striped`", cache.name),
            unedited().option(at, "order", "striped"));
    }
    if (cache.along) {
      offer(aims, fmt::format("fill {} along its source's rows: drop `along` and `order`", cache.name),
            unedited().option(at, "along", "").option(at, "order", ""));
    }
    offer(aims, fmt::format("fill {} with `vector={}`", cache.name, widest()),
          unedited().option(at, "vector", widest()));
    EditedText plain = unedited();
    const std::string padding = copy_plainly(plain, cache);
    offer(aims,
          fmt::format("keep {} in its source's order, and fill it with `vector={}`{}", cache.name, widest(),
                      padding),
          plain);
  }

  /// For a nest that runs on one thread: a thread for each result, with warps along the rows of C.
  void spread() {
    if (first_loop([](const Loop& loop) { return loop.binding != Binding::Serial; }) != nullptr) return;
    const std::vector<Axis>& axes = schedule_->workload.tensors[kTensorC].axes;
    EditedText edited = unedited();
    std::vector<std::string> binds;
    for (std::size_t outward = 0; outward < axes.size(); ++outward) {
      const Loop* const loop =
          first_loop([&](const Loop& each) { return only_along(each, axes.rbegin()[outward]); });
      if (loop == nullptr) return;
      const char dimension = "xyz"[outward];
      if (outward == 2) {
        binds.push_back(fmt::format("bind({}, blockIdx.z)", loop->name));
        continue;
      }
      const std::string outer = name(loop->name + "o");
      const std::string inner = name(loop->name + "i");
      edited.append(
          fmt::format("{}, {} = split({}, {})", outer, inner, loop->name, outward == 0 ? kWarpSize : 8));
      binds.push_back(fmt::format("bind({}, blockIdx.{})", outer, dimension));
      binds.push_back(fmt::format("bind({}, threadIdx.{})", inner, dimension));
    }
    for (std::string& bind : binds) edited.append(std::move(bind));
    offer({FewBlocks, Padding}, "give each result a thread, in blocks of 8×32", edited);
  }

  void swap_threads() {
    const Loop* const x = bound_to(Binding::ThreadX);
    for (const Binding binding : {Binding::ThreadY, Binding::ThreadZ}) {
      const Loop* const other = bound_to(binding);
      if (x == nullptr || other == nullptr) continue;
      offer(
          {Uncoalesced, BankConflicts, L1Bound},
          fmt::format("bind `{}` to `threadIdx.x`, and `{}` to `{}`", other->name, x->name, name_of(binding)),
          unedited()
              .argument(line(x->bind_step), 1, name_of(binding))
              .argument(line(other->bind_step), 1, "threadIdx.x"));
    }
  }

  void write_wider() {
    const Tensor& c = schedule_->workload.tensors[kTensorC];
    if (!is_found({Uncoalesced}, Subject{c.name, true})) return;
    for (const std::string_view scope : {"local", "shared"}) {
      const std::string step =
          fmt::format("cache_write({}, {}, vector={})", c.name, scope, elements_in(kWidestAccess, c.type));
      offer({Uncoalesced}, fmt::format("use `{}`", step),
            unedited().remove(line(nest_->output.step)).append(step));
    }
  }

  /// Takes a digit from the block loops of m and n, and makes it a tile in each thread's registers.
  void give_threads_more() {
    if (nest_->tensorization) return;
    for (const auto& [rows, columns] : {std::pair(2, 1), {1, 2}, {2, 2}, {4, 4}, {8, 4}, {8, 8}}) {
      EditedText edited = unedited();
      int taken = 1;
      for (const auto& [axis, factor] : {std::pair(Axis::M, rows), {Axis::N, columns}}) {
        const Loop* const block =
            first_loop([&](const Loop& loop) { return is_block(loop.binding) && only_along(loop, axis); });
        if (block == nullptr || factor == 1) continue;
        const std::string digit = name(fmt::format("{}v", name_of(axis)));
        edited.insert_before(line(block->bind_step),
                             fmt::format("{0}, {1} = split({0}, {2})", block->name, digit, factor));
        edited.append(fmt::format("bind({}, vthread)", digit));
        taken *= factor;
      }
      if (taken != rows * columns) continue;
      const std::vector<FindingKind> aims{LittleReuse, L1Bound, L2Bound};
      const std::string title =
          fmt::format("give each thread {}×{} times as many results, as virtual threads", rows, columns);
      offer(aims, title, edited);
      // Larger tiles are fewer, and a split sum makes up for them.
      const Loop* const sum = outer_k_loop();
      if (sum == nullptr || taken > 4 || free_block_binding() == Binding::Cluster) continue;
      const std::string shared = split_k(edited, *sum, taken, free_block_binding());
      offer(aims, fmt::format("{}, and {}", title, shared), edited);
    }
  }

  void stage_operands() {
    const Loop* const sum = outer_k_loop();
    if (sum == nullptr || !nest_->caches.empty()) return;
    for (const int depth : {1, 4, 16}) {
      EditedText edited = unedited();
      if (depth > 1) edited.append(fmt::format("{0}, {1} = split({0}, {2})", sum->name, name("ks"), depth));
      for (const int tensor : {kTensorA, kTensorB}) {
        const Tensor& source = schedule_->workload.tensors[tensor];
        const std::string cache = name(source.name + "s");
        edited.append(fmt::format("{} = cache_read({}, shared, at={}, vector={})", cache, source.name,
                                  sum->name, widest()));
        if (source.axes.back() == Axis::K)
          edited.append(
              fmt::format("storage_align({}, {}, {})", cache, 2 * kWidestAccess / element_bytes_, widest()));
      }
      offer({Unstaged, Uncoalesced, L1Bound, Stalls},
            fmt::format("stage both operands in shared memory, {}at `{}`",
                        depth > 1 ? fmt::format("{} steps at a time ", depth) : "", sum->name),
            edited);
    }
  }

  void propose_pipeline() {
    const auto staged = std::ranges::find(nest_->caches, ir::Scope::Shared, &Cache::scope);
    if (staged == nest_->caches.end() || staged->at == kNoLoop) return;
    if (std::ranges::find(nest_->pipelines, staged->at, &Pipeline::loop) != nest_->pipelines.end()) return;
    const std::string& loop = nest_->loops[staged->at].name;
    const auto pipeline = [&](int stages) { return fmt::format("pipeline({}, {})", loop, stages); };
    offer({Stalls}, fmt::format("add `{}`", pipeline(2)), unedited().append(pipeline(2)));
    EditedText asynchronous = unedited();
    std::string paddings;
    for (const Cache& cache : nest_->caches) {
      if (cache.scope != ir::Scope::Shared || cache.at != staged->at || cache.via != Via::Load) continue;
      paddings += copy_plainly(asynchronous, cache);
      asynchronous.option(line(cache.step), "via", "async");
    }
    const bool is_asynchronous = staged->via != Via::Load;
    offer(
        {Stalls},
        fmt::format("{}add `{}`", is_asynchronous ? "" : "copy whole rows `via=async`" + paddings + ", and ",
                    pipeline(3)),
        asynchronous.append(pipeline(3)));
  }

  /// The first of the choices that no loop needs, else the cluster, which takes any number.
  [[nodiscard]] Binding free_binding(std::initializer_list<Binding> choices) const {
    const auto* const found = std::ranges::find_if(choices, [&](Binding binding) {
      return bound_to(binding) == nullptr || bound_to(binding)->extent.is(1);
    });
    return found == choices.end() ? Binding::Cluster : *found;
  }

  /// Splits the outer loop of the sum, and binds `parts` of it. Returns the words for that.
  std::string split_k(EditedText& edited, const Loop& sum, int parts, Binding binding) const {
    const std::string part = name("kp");
    const std::string step = is_thread(binding)
                                 ? fmt::format("{0}, {1} = split({0}, {2})", sum.name, part, parts)
                                 : fmt::format("{1}, {0} = split({0}, parts={2})", sum.name, part, parts);
    // Straight after the loop is made, before another step marks it.
    edited.insert_before(sum.step < 0 && !schedule_->steps.empty() ? line(0) : line(sum.step) + 1, step);
    edited.append(fmt::format("bind({}, {})", part, name_of(binding)));
    const Loop* const holder = binding == Binding::Cluster ? nullptr : bound_to(binding);
    if (holder != nullptr) edited.remove(line(holder->bind_step));
    return fmt::format(
        "split k across {}: `{}`, bound to `{}`{}", is_thread(binding) ? "threads" : "blocks", step,
        name_of(binding),
        holder == nullptr ? "" : fmt::format(" in place of `{}`, which has one iteration", holder->name));
  }

  [[nodiscard]] Binding free_block_binding() const {
    return free_binding({Binding::BlockZ, Binding::BlockY, Binding::BlockX});
  }

  void propose_split_k() {
    const Loop* const sum = outer_k_loop();
    if (sum == nullptr) return;
    for (const int parts : {2, 4, 8, 16, 64}) {
      EditedText edited = unedited();
      const std::string title = split_k(edited, *sum, parts, free_block_binding());
      // A sum across a cluster costs registers and packs blocks unevenly: it pays only where SMs
      // are idle.
      offer(free_block_binding() == Binding::Cluster ? std::vector{FewBlocks}
                                                     : std::vector{FewBlocks, UnevenWaves, Stalls},
            title, edited);
    }
    const Binding within = free_binding({Binding::ThreadX, Binding::ThreadY, Binding::ThreadZ});
    if (nest_->tensorization || within == Binding::Cluster) return;
    for (const int threads : {4, 32}) {
      EditedText edited = unedited();
      const std::string title = split_k(edited, *sum, threads, within);
      offer({Padding, Stalls}, title, edited);
    }
  }

  std::string_view text_;
  const Schedule* schedule_;
  const Nest* nest_;
  const std::vector<Finding>* findings_;
  int element_bytes_;
  std::set<std::string> seen_;
  std::vector<Proposal> proposals_;
};

}  // namespace

std::vector<Proposal> propose(std::string_view text, const Overrides& overrides, const Schedule& schedule,
                              const std::vector<Finding>& findings) {
  return findings.empty() ? std::vector<Proposal>() : Proposer(text, schedule, findings).run(overrides);
}

}  // namespace tilewright::analyze
