#include "explore/search.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <random>
#include <set>

namespace tilewright::explore {
namespace {

Space space_of(int knobs, int values) {
  std::vector<Knob> list;
  for (int knob = 0; knob < knobs; ++knob) {
    list.push_back({"knob" + std::to_string(knob), "1"});
    for (int value = 0; value < values; ++value) list.back().choices.push_back(std::to_string(1 << value));
  }
  return Space(list);
}

/// A bowl for each space, of which the model sees only the first two knobs, and which it ranks the wrong way
/// round. Time passes only through its calls.
class Landscape : public Evaluator {
 public:
  const std::vector<Space> spaces{space_of(5, 5), space_of(5, 5), space_of(3, 4)};
  const Config best{1, {3, 1, 4, 2, 3}};

  static double bowl(const Point& point, std::size_t knobs) {
    constexpr std::array kBottom{3, 1, 4, 2, 3};
    double us = 1;
    for (std::size_t i = 0; i < std::min(knobs, point.size()); ++i)
      us *= 1 + (0.06 * std::abs(point[i] - kBottom[i]));
    return us;
  }
  static double truth(const Config& config) {
    return std::array{125, 100, 300}[config.space] * bowl(config.point, 5);
  }
  static bool is_legal(const Config& config) { return config.point[0] + config.point[1] < 6; }

  std::optional<std::uint64_t> identify(const Config& config) override {
    pass(sieve_seconds);
    std::uint64_t number = 0;
    for (const int choice : config.point) number = (number * 8) + choice;
    return is_legal(config) && !nothing_legal ? std::optional(one_kernel ? 0 : number) : std::nullopt;
  }
  std::optional<double> estimate(const Config& config, const std::stop_token&) override {
    pass(1e-3);
    return std::array{80, 160, 60}[config.space] * bowl(config.point, 2);
  }
  std::optional<Evaluation> recall(const Config& config) override {
    return Evaluation{.ok = true, .us = truth(config), .seconds_spent = kCost};
  }
  Result<Evaluation> measure(const Config& config, double, const std::stop_token&) override {
    pass(kCost);
    const std::scoped_lock lock(mutex_);
    measured.push_back(config);
    return quick(config);
  }
  Result<Evaluation> confirm(const Config& config, const std::stop_token&) override {
    pass(kCost);
    return careful(config);
  }

  SearchOutcome run(SearchOptions options = {}) {
    options.clock = [this] { return pass(0); };
    return search(spaces, *this, options);
  }

  std::function<Result<Evaluation>(const Config&)> quick = [](const Config& each) {
    return Evaluation{true, truth(each)};
  };
  std::function<Result<Evaluation>(const Config&)> careful = quick;
  std::vector<Config> measured;
  bool one_kernel = false;
  bool nothing_legal = false;
  double sieve_seconds = 1e-5;

 private:
  static constexpr double kCost = 1.0 / 15;

  double pass(double seconds) {
    const std::scoped_lock lock(mutex_);
    return now_ += seconds;
  }

  std::mutex mutex_;
  double now_ = 0;
};

TEST(Space, ItsScatteredOrderVisitsEveryPointOnce) {
  const Space space = space_of(3, 6);
  std::set<Point> points;
  for (int turn = 0; turn < 216; ++turn) points.insert(space.scattered(turn).value());
  EXPECT_EQ(points.size(), 216);
  EXPECT_FALSE(space.scattered(216));
  EXPECT_TRUE(space_of(40, 8).scattered(1000));
}

TEST(Space, HoldsFixedKnobsAndAnUnlistedValue) {
  const Space space({{"tile", "48", {"32", "64"}}, {"via", "tma", {"async", "tma"}}}, {{"via", "tma"}});
  EXPECT_EQ(space.size(), 3);
  EXPECT_EQ(space.settings(space.origin()), (Settings{{"tile", "48"}, {"via", "tma"}}));
  EXPECT_FALSE(space.find({{"tile", "32"}, {"via", "async"}}));
}

TEST(Search, FindsTheBestPointDespiteTheModelAndWithinItsTime) {
  Landscape landscape;
  const SearchOutcome outcome = landscape.run();
  EXPECT_EQ(outcome.ranking.at(0).config, landscape.best);
  EXPECT_TRUE(outcome.confirmed);
  EXPECT_LE(outcome.counts.seconds, 10);
  EXPECT_TRUE(std::ranges::all_of(landscape.measured, Landscape::is_legal));
  EXPECT_EQ(std::set(landscape.measured.begin(), landscape.measured.end()).size(), landscape.measured.size());
  for (int space = 0; space < 3; ++space) {
    EXPECT_THAT(landscape.measured, testing::Contains(Config{space, landscape.spaces[space].origin()}));
  }
  EXPECT_LT(std::ranges::count(landscape.measured, 2, &Config::space), 10) << "time went to a hopeless space";
}

TEST(Search, ManyThreadsMeasureEachPointOnce) {
  Landscape landscape;
  const SearchOutcome outcome = landscape.run({.seconds = 20, .threads = 8});
  EXPECT_TRUE(outcome.confirmed);
  EXPECT_EQ(std::set(landscape.measured.begin(), landscape.measured.end()).size(), outcome.counts.measured);
}

TEST(Search, FindsTheSameWinnerWhateverTheNoise) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    Landscape landscape;
    std::mt19937 random(seed);
    const auto noisy = [&random](double share) {
      return [&random, share](const Config& each) {
        const double draw = (static_cast<double>(random() % 2001) / 1000) - 1;
        return Evaluation{true, Landscape::truth(each) * (1 + (share * draw))};
      };
    };
    landscape.quick = noisy(0.035);
    landscape.careful = noisy(0.005);
    EXPECT_EQ(landscape.run().ranking.at(0).config, landscape.best) << "with seed " << seed;
  }
}

TEST(Search, ADriftingClockDoesNotChooseAmongTheFinalists) {
  Landscape landscape;
  landscape.quick = [](const Config& each) { return Evaluation{true, 100.0 + each.space, each.space + 1U}; };
  // The last to be timed is the fastest, by less than the clock has drifted by then.
  double drift = 0;
  landscape.careful = [&](const Config& each) {
    return Evaluation{true, 100 - (0.1 * each.space) + (drift += 0.3)};
  };
  EXPECT_EQ(landscape.run().ranking.at(0).config.space, 2);
}

TEST(Search, BeginsEachSpaceWithTheModelsBest) {
  Landscape landscape;
  landscape.run();
  for (int space = 0; space < 3; ++space) {
    const auto first = std::ranges::find_if(landscape.measured, [&](const Config& each) {
      return each.space == space && each.point != landscape.spaces[space].origin();
    });
    ASSERT_NE(first, landscape.measured.end());
    EXPECT_EQ(Landscape::bowl(first->point, 2), 1);
  }
}

TEST(Search, ALuckySampleDoesNotWin) {
  Landscape landscape;
  const Config lucky{0, landscape.spaces[0].origin()};
  landscape.quick = [&](const Config& each) {
    return Evaluation{true, each == lucky ? 90 : Landscape::truth(each)};
  };
  const SearchOutcome outcome = landscape.run();
  EXPECT_EQ(outcome.ranking.at(0).config, landscape.best);
  EXPECT_EQ(outcome.ranking.back().config, lucky);
}

TEST(Search, TwinsTakeOnePlaceInTheFinals) {
  Landscape landscape;
  landscape.quick = [](const Config& each) { return Evaluation{true, 100, each.space + 1U}; };
  EXPECT_EQ(landscape.run().ranking.size(), 3);
}

TEST(Search, AWrongKernelCostsOnlyItself) {
  Landscape landscape;
  landscape.quick = [](const Config& each) {
    return Evaluation{each.space != 0, each.space == 0 ? 1 : Landscape::truth(each)};
  };
  landscape.careful = [&](const Config& each) {
    return Evaluation{each != landscape.best, Landscape::truth(each)};
  };
  const SearchOutcome outcome = landscape.run();
  EXPECT_NEAR(outcome.ranking.at(0).us, 106, 1e-9);
  EXPECT_EQ(outcome.counts.failed, std::ranges::count(landscape.measured, 0, &Config::space) + 1);
}

TEST(Search, GivesUpWhenNothingWorks) {
  Landscape landscape;
  landscape.quick = [](const Config&) { return Evaluation{}; };
  const SearchOutcome outcome = landscape.run({.seconds = 1});
  EXPECT_TRUE(outcome.ranking.empty());
  EXPECT_EQ(outcome.counts.failed, 50);
}

TEST(Search, KeepsToItsTimeWhenNoPointIsLegal) {
  Landscape landscape;
  landscape.nothing_legal = true;
  landscape.sieve_seconds = 0.01;
  const SearchOutcome outcome = landscape.run({.seconds = 3});
  EXPECT_TRUE(outcome.ranking.empty());
  EXPECT_NEAR(outcome.counts.seconds, 3, 0.02);
}

TEST(Search, PointsThatGiveOneKernelAreMeasuredOnce) {
  Landscape landscape;
  landscape.one_kernel = true;
  EXPECT_EQ(landscape.run().counts.measured, 3);
}

TEST(Search, StopsWithTheBestSoFarAndResumes) {
  Landscape first;
  std::stop_source stop;
  first.quick = [&](const Config& each) {
    if (first.measured.size() == 60) stop.request_stop();
    return Evaluation{true, Landscape::truth(each)};
  };
  const SearchOutcome stopped = first.run({.stop = stop.get_token()});
  EXPECT_EQ(stopped.stopped.value().kind, FailureKind::Cancelled);
  EXPECT_FALSE(stopped.confirmed);
  EXPECT_EQ(stopped.ranking.at(0).us,
            Landscape::truth(std::ranges::min(first.measured, {}, Landscape::truth)));

  Landscape second;
  const SearchOutcome resumed = second.run({.known = first.measured});
  EXPECT_EQ(resumed.counts.recalled, 60);
  EXPECT_LE(resumed.counts.seconds, 6);
  EXPECT_EQ(resumed.ranking.at(0).config, second.best);
  for (const Config& config : second.measured) EXPECT_EQ(std::ranges::count(first.measured, config), 0);
}

TEST(Search, ALostGpuEndsIt) {
  Landscape landscape;
  landscape.quick = [](const Config&) { return fail(FailureKind::Internal, "the worker is gone"); };
  EXPECT_EQ(landscape.run().stopped.value().message(), "the worker is gone");
  EXPECT_EQ(landscape.measured.size(), 1);
}

TEST(Search, WithoutAGpuItListsTheModelsRanking) {
  Landscape landscape;
  const SearchOutcome outcome = landscape.run({.estimate_only = true});
  EXPECT_TRUE(landscape.measured.empty());
  EXPECT_FALSE(outcome.confirmed);
  EXPECT_EQ(outcome.ranking.at(0).estimate_us, 60);
  EXPECT_TRUE(std::ranges::is_sorted(outcome.ranking, {}, &Candidate::estimate_us));
}

}  // namespace
}  // namespace tilewright::explore
