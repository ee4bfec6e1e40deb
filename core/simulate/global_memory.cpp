#include "simulate/global_memory.h"

#include <algorithm>
#include <cstring>

#include "ir/packing.h"
#include "simulate/trap.h"

namespace tilewright::simulate {
namespace {

constexpr std::size_t kMostInputPages = 1 << 16;
constexpr std::int64_t kWorkOfAnInputPage = 1500;
constexpr std::int64_t kWorkOfAnOutputPage =
    5000;  // More than it takes, so that the budget bounds memory too.

/// The pages of a packed tensor, each packed when it is first read.
Allocation::Fill packed_pages(const check::Trial& trial, int tensor, const PackedTensor& copy) {
  return [&trial, tensor, copy](std::int64_t address, Allocation::Page& page) {
    constexpr std::int64_t kPieceBytes = sizeof(packing_rules::Piece);
    page.bytes.fill(check::kPoison);
    if (!trial.is_input(tensor)) return;
    const auto read = [&](long long offset) { return trial.bits(tensor, offset); };
    for (std::int64_t at = address; at < std::min(address + Allocation::kPageBytes, copy.bytes);
         at += kPieceBytes) {
      const packing_rules::Piece piece = packing_rules::piece_at(copy.layout, at / kPieceBytes, read);
      std::memcpy(page.at(at), &piece, kPieceBytes);
    }
  };
}

}  // namespace

Allocation::Page& Allocation::find(std::int64_t number) {
  if (!writable_ && pages_.size() >= kMostInputPages) {
    pages_.clear();
    std::ranges::fill(recent_, Recent{});
  }
  const auto [entry, is_new] = pages_.try_emplace(number);
  if (is_new) {
    fill_(number * kPageBytes, entry->second);
    work_ += writable_ ? kWorkOfAnOutputPage : kWorkOfAnInputPage;
  }
  recent_[slot_of(number)] = {number, &entry->second};
  return entry->second;
}

std::vector<std::int64_t> Allocation::page_addresses() const {
  std::vector<std::int64_t> addresses;
  addresses.reserve(pages_.size());
  for (const auto& entry : pages_) addresses.push_back(entry.first * kPageBytes);
  std::ranges::sort(addresses);
  return addresses;
}

GlobalMemory::GlobalMemory(const ir::Program& program, const ir::Call& call, const check::Trial& trial)
    : trial_(&trial) {
  const ir::Plan& plan = program.plan;
  for (int tensor = 0; tensor < std::ssize(plan.tensors); ++tensor) {
    const DataType type = program.workload.tensors[tensor].type;
    const auto fill = [&trial, tensor, type](std::int64_t address, Allocation::Page& page) {
      trial.fill(tensor, elements_in(address, type), page.bytes);
    };
    const bool is_result = program.workload.is_result(tensor);
    const std::optional<PackedTensor> copy =
        plan.reads_packed ? packed_copy(program.workload, trial.arguments(), tensor) : std::nullopt;
    allocations_.push_back(
        std::make_unique<Allocation>(copy ? packed_pages(trial, tensor, *copy) : fill, is_result));
    buffers_.push_back({.node = plan.tensors[tensor].buffer.get(),
                        .allocation = allocations_.back().get(),
                        .bytes = copy ? copy->bytes : bytes_for(trial.span(tensor), type),
                        .alignment = std::max(plan.tensors[tensor].alignment, bytes_of(type)),
                        // A zero factor spares a kernel no reading of the operands.
                        .starts_defined = trial.is_input(tensor) || program.workload.multiplies(tensor),
                        .padded_result = is_result && trial.has_padding(tensor) ? tensor : kNoTensor});
  }

  const auto fill_workspace = [zeroed = plan.zeroed_bytes](std::int64_t address, Allocation::Page& page) {
    page.bytes.fill(check::kPoison);
    for (std::int64_t at = address; at < std::min(zeroed, address + Allocation::kPageBytes); at += 2) {
      std::fill_n(page.at(at), 2, std::byte{0});
      page.mark_written(at, 2);
    }
  };
  allocations_.push_back(std::make_unique<Allocation>(fill_workspace, true));
  for (const ir::Scratch& scratch : plan.scratch) {
    const std::int64_t start = ir::evaluate(scratch.offset, call.bindings);
    const std::int64_t bytes = ir::evaluate(scratch.bytes, call.bindings);
    ensure(start >= 0, "a part of the workspace starts before it");
    buffers_.push_back({.node = scratch.buffer.get(),
                        .allocation = &workspace(),
                        .start = start,
                        .bytes = std::min(bytes, call.workspace_bytes - start),
                        .alignment = ir::kWorkspaceAlignment,
                        .is_scratch = true});
  }
}

void GlobalMemory::lend(int tensor, std::span<const std::byte> bytes) {
  const auto fill = [bytes](std::int64_t address, Allocation::Page& page) {
    const std::span rest = bytes.subspan(std::min<std::size_t>(address, bytes.size()));
    std::copy_n(rest.begin(), std::min(rest.size(), page.bytes.size()), page.bytes.begin());
  };
  *allocations_[tensor] = Allocation(fill, allocations_[tensor]->writable());
  buffers_[tensor].padded_result = kNoTensor;
}

const GlobalBuffer& GlobalMemory::buffer(const ir::BufferNode* node) const {
  const auto found = std::ranges::find(buffers_, node, &GlobalBuffer::node);
  if (found == buffers_.end()) internal_error("the plan does not have the buffer " + node->name);
  return *found;
}

std::int64_t GlobalMemory::work() const {
  std::int64_t work = 0;
  for (const auto& allocation : allocations_) work += allocation->work();
  return work;
}

std::byte* GlobalMemory::write(const GlobalBuffer& buffer, std::int64_t offset, int bytes, int lane) const {
  if (offset < 0 || offset > buffer.bytes - bytes) trap_outside("writes", buffer, offset, lane);
  if (!buffer.allocation->writable())
    trap(FaultKind::OutOfBounds, lane, "writes {}, an input", name(buffer, offset));
  if (buffer.padded_result != kNoTensor) {
    const int width = bytes_of(buffer.node->element);
    for (std::int64_t at = offset; at < offset + bytes; at += width) {
      if (trial_->position_of(buffer.padded_result, at / width)) continue;
      trap(FaultKind::OutOfBounds, lane, "writes {}, in the padding between its rows", name(buffer, at));
    }
  }
  const std::int64_t address = buffer.start + offset;
  Allocation::Page& page = buffer.allocation->page(address);
  const bool is_misled = lane < 0 ? misled_lanes_ != 0 : ((misled_lanes_ >> lane) & 1U) != 0;
  if (!is_misled) page.mark_written(address, bytes);
  return page.at(address);
}

std::string GlobalMemory::name(const GlobalBuffer& buffer, std::int64_t offset) {
  return fmt::format("{}[{}]", buffer.node->name, offset / bytes_of(buffer.node->element));
}

void GlobalMemory::trap_outside(const char* verb, const GlobalBuffer& buffer, std::int64_t offset, int lane) {
  const bool starts_inside = offset >= 0 && offset < buffer.bytes;
  trap(FaultKind::OutOfBounds, lane, "{} {}{}, outside its {} elements", verb, name(buffer, offset),
       starts_inside ? " and on" : "", buffer.bytes / bytes_of(buffer.node->element));
}

void GlobalMemory::check_unwritten(const GlobalBuffer& buffer, std::int64_t offset, int lane) const {
  if (has_gaps_ && buffer.is_scratch) {
    const auto holds_integers = [&](int result) {
      return is_integer(trial_->workload().tensors[result].type);
    };
    if (is_integer(buffer.node->element) || std::ranges::any_of(trial_->result_tensors(), holds_integers))
      misled_lanes_ |= lanes_share_ || lane < 0 ? ~0U : 1U << lane;
    return;
  }
  if (!buffer.is_scratch && !trial_->settings().remark.empty())
    trap(FaultKind::Uninitialised, lane, "reads {}, which the formula does not on {}", name(buffer, offset),
         trial_->name());
  trap(FaultKind::Uninitialised, lane, "reads {} before anything is written there", name(buffer, offset));
}

}  // namespace tilewright::simulate
