// Fits the cost model's constants to sets of timings in docs/results/cost_model.json, and prints them for
// core/analyze/costs.h. Run it in the repository's root: tilewright-fit SET...

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "analyze/cost_model.h"
#include "explore/shapes.h"
#include "lower/lower.h"
#include "schedule/problem.h"
#include "support/file.h"

namespace tilewright::analyze {
namespace {

struct Constant {
  std::string_view name;
  double Costs::* member;
};

// A spill and TMA's least latency are not here: too few timings depend on them.
#define CONSTANT(name) \
  Constant { #name, &Costs::name }
constexpr std::array kConstants{CONSTANT(main_instruction),
                                CONSTANT(outside_instruction),
                                CONSTANT(global_load),
                                CONSTANT(lone_conversion),
                                CONSTANT(basic_block),
                                CONSTANT(stage),
                                CONSTANT(conversion),
                                CONSTANT(outside_l1),
                                CONSTANT(box),
                                CONSTANT(line),
                                CONSTANT(straddled_line),
                                CONSTANT(zero_line),
                                CONSTANT(prefetched_line),
                                CONSTANT(tma_stored_byte),
                                CONSTANT(loaded_byte),
                                CONSTANT(stored_sector),
                                CONSTANT(remote_byte),
                                CONSTANT(stall),
                                CONSTANT(outside_stall),
                                CONSTANT(fetch_ahead),
                                CONSTANT(tma_under_load),
                                CONSTANT(multicast),
                                CONSTANT(first_stage_byte),
                                CONSTANT(cluster_barrier),
                                CONSTANT(cluster_sum),
                                CONSTANT(stream_k_fix_up),

                                CONSTANT(operation_fetch),
                                CONSTANT(launch_us),
                                CONSTANT(overlap_gain_us),
                                CONSTANT(overlap_loss_us),
                                CONSTANT(dram_efficiency),
                                CONSTANT(unstreamed_loss),
                                CONSTANT(stream_k_misses),
                                CONSTANT(units_overlap),
                                CONSTANT(warp_overlap),
                                CONSTANT(fetch_overlap)};
#undef CONSTANT

constexpr int kSteps = 40;
constexpr double kFirstStride = 0.04;
/// The error at which the loss turns from quadratic to linear.
constexpr double kNoise = 0.03;
/// A kernel whose estimate is worse by this share is chosen 1/e as often.
constexpr double kDoubt = 0.025;
constexpr double kMostRegret = 0.4;
constexpr double kRegretWeight = 0.6;
/// A shape with fewer timings than this weighs less.
constexpr double kEnoughTimings = 25;

struct Timing {
  std::vector<KernelWork> work;
  std::vector<KernelFigures> kernels;
  double us = 0;
};

struct TimedShape {
  CardSpec card;
  std::vector<Timing> timings;
};

template <typename T>
T must(Result<T> result) {
  if (!result) throw Refusal(result.error().diagnostics);
  return std::move(*result);
}

/// The pairs of "a=1,b=2" or of "--a=1 --b=2".
std::map<std::string, std::string> pairs_of(const std::string& text, char separator) {
  std::map<std::string, std::string> pairs;
  std::istringstream stream(text);
  for (std::string pair; std::getline(stream, pair, separator);)
    pairs[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  return pairs;
}

explore::Shape shape_of(std::map<std::string, std::string> options, const CardSpec& card) {
  explore::Shape shape;
  const auto sizes = pairs_of(options["--size"], ',');
  for (const Axis axis : kAxes)
    shape.overrides.sizes[axis] = std::stoll(sizes.at(std::string(name_of(axis))));
  shape.overrides.type = explore::data_type_named(options["--dtype"]);
  shape.overrides.layout = options["--layout"];
  shape.overrides.sm_count = card.sm_count;
  if (options.contains("--problem"))
    shape.problem = std::make_shared<const ProblemFile>(must(find_problem(options["--problem"])));
  if (options.contains("--routing") && options["--routing"] != "random")
    throw std::invalid_argument("only random routings are fitted to");
  return shape;
}

TimedShape read_shape(const std::string& options, const nlohmann::json& schedules) {
  const auto given = pairs_of(options, ' ');
  TimedShape timed{must(find_card(given.at("--card")))};
  explore::Shape shape = shape_of(given, timed.card);
  for (const auto& [file, kept] : schedules.items()) {
    const std::string text = must(shape.schedule_from(must(read_file("samples/" + file, 1 << 20))));
    for (const nlohmann::json& row : kept["timings"]) {
      std::istringstream names(kept["knobs"].get<std::string>());
      std::istringstream values(row[0].get<std::string>());
      shape.overrides.knobs.clear();
      for (std::string name; std::getline(names, name, ',');)
        std::getline(values, shape.overrides.knobs[name], ',');
      const Lowered lowered = must(lower(must(read_schedule(text, shape.overrides)), *timed.card.target));
      Timing& timing = timed.timings.emplace_back(Timing{.us = row[2]});
      timing.kernels = must(analyze(lowered.program, {.card = timed.card, .work = &timing.work})).kernels;
    }
  }
  return timed;
}

/// The mean error of the estimates, and what one loses by choosing by them, both as logarithms.
double loss_of(TimedShape& shape, const Costs& costs) {
  const double best_us = std::ranges::min(shape.timings, {}, &Timing::us).us;
  double error = 0;
  double regret = 0;
  double chances = 0;
  for (Timing& timing : shape.timings) {
    double estimate = 0;
    for (std::size_t i = 0; i < timing.kernels.size(); ++i) {
      estimate_time(shape.card, timing.work[i], timing.kernels[i], costs);
      estimate += timing.kernels[i].estimated_us;
    }
    error += std::hypot(std::log(estimate / timing.us), kNoise);
    const double chance = std::pow(best_us / estimate, 1 / kDoubt);
    regret += chance * std::min(std::log(timing.us / best_us), kMostRegret);
    chances += chance;
  }
  const auto count = static_cast<double>(shape.timings.size());
  return std::min(std::sqrt(count / kEnoughTimings), 1.0) *
         ((error / count) + (kRegretWeight * regret / chances));
}

/// Moves one constant at a time by a factor, which grows while that helps and shrinks when it does not.
Costs fit(std::vector<TimedShape>& shapes) {
  const auto loss = [&](const Costs& costs) {
    double sum = 0;
    for (TimedShape& shape : shapes) sum += loss_of(shape, costs);
    return sum;
  };
  Costs best;
  double least = loss(best);
  std::vector<double> strides(kConstants.size(), kFirstStride);
  for (int step = 0; step < kSteps; ++step) {
    fmt::print(stderr, "loss {:.4f}\n", least);
    for (std::size_t i = 0; i < kConstants.size(); ++i) {
      Costs tried = best;
      tried.*kConstants[i].member *= std::exp(strides[i]);
      const double found = loss(tried);
      strides[i] *= found < least ? 1.5 : -0.7;
      if (found < least) std::tie(best, least) = std::pair(tried, found);
    }
  }
  return best;
}

}  // namespace
}  // namespace tilewright::analyze

int main(int argc, char** argv) try {
  using namespace tilewright;
  using analyze::must;
  const auto sets = nlohmann::json::parse(must(read_file("docs/results/cost_model.json", 1 << 26)));
  std::vector<analyze::TimedShape> shapes;
  for (const char* const set : std::span(argv, argc).subspan(1)) {
    for (const auto& [options, schedules] : sets.at(set).items())
      shapes.push_back(analyze::read_shape(options, schedules));
  }
  if (shapes.empty()) throw std::invalid_argument("name the sets of timings to fit to");
  const analyze::Costs costs = analyze::fit(shapes);
  for (const auto& [name, member] : analyze::kConstants) fmt::print("{} = {:.3g}\n", name, costs.*member);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
