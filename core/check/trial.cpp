#include "check/trial.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "check/hash.h"

namespace tilewright::check {
namespace {

/// Sums of k products of integers up to r have a deviation near r²·√k / 3. Aiming that at 8,000 takes them
/// past what f16 counts exactly and keeps them from overflowing it; r²·k ≤ 2²³ keeps every partial sum exact
/// in f32.
std::uint32_t integer_limit(std::int64_t k) {
  const auto terms = static_cast<double>(std::max<std::int64_t>(k, 1));
  const double square = std::min(24000 / std::sqrt(terms), 0x1p23 / terms);
  return std::max(1U, static_cast<std::uint32_t>(std::sqrt(square)));
}

float sign_of(std::uint64_t bits) { return 1.0F - static_cast<float>((bits & 1U) * 2); }

float random_value(std::uint64_t bits) {
  const float fraction = static_cast<float>(static_cast<std::int32_t>(bits >> 40)) * 0x1p-24F;
  return sign_of(bits) * (0.0625F + (0.9375F * fraction));
}

}  // namespace

std::string_view name_of(Data data) {
  constexpr std::array<std::string_view, 4> kNames{"random inputs", "integer inputs",
                                                   "inputs with infinities", "the given inputs"};
  return kNames[static_cast<int>(data)];
}

Trial::Trial(Workload workload, ir::Arguments arguments, Data data, std::uint64_t seed, Given given)
    : workload_(std::move(workload)),
      arguments_(std::move(arguments)),
      data_(data),
      seed_(mix(seed)),
      given_(std::move(given)),
      reads_c_(workload_.formula.reads(kTensorC)),
      largest_integer_(integer_limit(arguments_.sizes[Axis::K])) {
  for (int tensor = 0; tensor < std::ssize(workload_.tensors); ++tensor) {
    std::int64_t elements = 1;
    for (const Axis axis : workload_.tensors[tensor].axes) elements *= arguments_.sizes[axis];
    spans_.push_back(ir::span_of(workload_, arguments_, tensor));
    padded_.push_back(spans_.back() > elements);
  }
}

std::int64_t Trial::offset_of(int tensor, const Position& at) const {
  const std::vector<Axis>& axes = workload_.tensors[tensor].axes;
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) offset += at[axes[i]] * arguments_.strides[tensor][i];
  return offset;
}

std::optional<Position> Trial::position_of(int tensor, std::int64_t offset) const {
  const std::vector<Axis>& axes = workload_.tensors[tensor].axes;
  Position at;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t stride = arguments_.strides[tensor][i];
    if (stride == 0) continue;
    at[axes[i]] = offset / stride;
    offset %= stride;
    if (at[axes[i]] >= arguments_.sizes[axes[i]]) return std::nullopt;
  }
  return at;
}

float Trial::value(int tensor, std::int64_t offset) const {
  const DataType element = stored_as(workload_.tensors[tensor].type);
  if (data_ == Data::Given)
    return round_to(element, given_(tensor, position_of(tensor, offset).value_or(Position{})));

  const std::uint64_t bits = mix(seed_ + (static_cast<std::uint64_t>(tensor) << 56) + offset);
  if (data_ == Data::Integers) {
    return sign_of(bits) *
           static_cast<float>(1 + static_cast<std::int32_t>(((bits >> 32) * largest_integer_) >> 32));
  }
  if (data_ == Data::Infinities && tensor <= kTensorB && mix(bits) % (4 * arguments_.sizes[Axis::K]) == 0) {
    return sign_of(bits) * std::numeric_limits<float>::infinity();
  }
  return round_to(element, random_value(bits));
}

void Trial::fill(int tensor, std::int64_t first, std::span<std::byte> bytes) const {
  const DataType element = stored_as(workload_.tensors[tensor].type);
  const int width = bytes_of(element);
  std::ranges::fill(bytes, kPoison);
  if (!is_input(tensor)) return;

  const std::int64_t end = std::min(first + (std::ssize(bytes) / width), span(tensor));
  for (std::int64_t offset = first; offset < end;) {
    std::int64_t run_end = end;
    if (has_padding(tensor)) {
      const std::optional<Position> at = position_of(tensor, offset);
      if (!at) {
        ++offset;
        continue;
      }
      const Axis last = workload_.tensors[tensor].axes.back();
      run_end = std::min(end, offset + arguments_.sizes[last] - (*at)[last]);
    }
    for (; offset < run_end; ++offset)
      encode(element, value(tensor, offset), &bytes[(offset - first) * width]);
  }
}

std::vector<Trial> plan_trials(const Workload& workload, const ir::Arguments& arguments,
                               const CheckOptions& options) {
  std::vector<Data> kinds{Data::Random, Data::Integers};
  if (options.infinities) kinds.push_back(Data::Infinities);
  if (options.given) kinds = {Data::Given, Data::Given};

  std::vector<Trial> trials;
  trials.reserve(kinds.size());
  for (const Data data : kinds) {
    trials.emplace_back(workload, arguments, data, mix(options.seed) + trials.size(), options.given);
  }
  return trials;
}

std::uint64_t fresh_seed() { return std::random_device{}(); }

std::optional<std::size_t> find_unpoisoned(std::span<const std::byte> bytes) {
  const auto found = std::ranges::find_if(bytes, [](std::byte byte) { return byte != kPoison; });
  if (found == bytes.end()) return std::nullopt;
  return found - bytes.begin();
}

}  // namespace tilewright::check
