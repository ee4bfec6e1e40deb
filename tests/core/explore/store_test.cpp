#include "explore/store.h"

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "schedule/problem.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::explore {
namespace {

using testing::HasSubstr;

StoredResult sample_result(double us = 12.5) {
  StoredResult result{.source = "=a.tw",
                      .schedule = "size m = 1 # '); DROP TABLE results; --",
                      .kernel = "abc",
                      .libraries = "driver 1",
                      .method = "cold",
                      .measurement = {{{1, 2, 3, 4}}, "f16", "nt", {{"tile", "64"}}, "card", true}};
  result.measurement.times = {{us, 12, 13, {12, us, 13}}, gpu::Baseline{{25, 25, 25, {25}}, "cublasGemmEx"}};
  return result;
}

class StoreTest : public testing::Test {
 protected:
  std::string listed(Listing format, bool all) {
    std::string text;
    EXPECT_TRUE(Store::open(path_).value()->list(format, all, [&](std::string_view piece) {
      text += piece;
      return Result<void>();
    }));
    return text;
  }

  std::size_t count(bool all = true) { return std::ranges::count(listed(Listing::Csv, all), '\n') - 1; }

  /// The child's exit status is what `work` returns.
  static pid_t in_child(const std::function<int()>& work) {
    const pid_t child = ::fork();
    if (child == 0) ::_exit(work());
    return child;
  }

  static int status_of(pid_t child) {
    int status = 0;
    ::waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  void run_sql(const char* text) {
    sqlite3* database = nullptr;
    sqlite3_open(path_.c_str(), &database);
    EXPECT_EQ(sqlite3_exec(database, text, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
  }

  void expect_refused_and_untouched(const std::string& reason) {
    const std::string before = read_file(path_, 1 << 24).value();
    EXPECT_THAT(Store::open(path_).error().message(), HasSubstr(reason));
    EXPECT_TRUE(read_file(path_, 1 << 24).value() == before);
  }

  ScratchFolder folder_;
  std::string path_ = folder_ / "results.sqlite";
};

TEST_F(StoreTest, FindsAResultOnlyUnderTheSameConditions) {
  ASSERT_TRUE(Store::open(path_).value()->add(sample_result()));
  const std::unique_ptr<Store> store = Store::open(path_).value();
  const StoredResult found = store->find_like(sample_result()).value().at(0);
  EXPECT_EQ(found.schedule, sample_result().schedule);
  EXPECT_EQ(found.measurement.knobs.at("tile"), "64");
  EXPECT_THAT(found.measurement.times.ours.samples, testing::ElementsAre(12, 12.5, 13));
  EXPECT_EQ(found.measurement.speedup(), 2);
  EXPECT_THAT(found.date, testing::MatchesRegex("20..-..-..T..:..:..Z"));

  StoredResult other = sample_result();
  other.libraries = "driver 2";
  EXPECT_TRUE(store->find_like(other).value().empty());
}

TEST_F(StoreTest, ExportsWhatMattersAsText) {
  const std::unique_ptr<Store> store = Store::open(path_).value();
  StoredResult quick = sample_result();
  quick.method = "quick";
  ASSERT_TRUE(store->add(quick) && store->add(sample_result()));
  quick.measurement.ok = false;
  ASSERT_TRUE(store->add(quick));
  EXPECT_EQ(count(false), 2);
  EXPECT_THAT(listed(Listing::Csv, false), HasSubstr("\n'=a.tw,1,2,3,4,f16,nt,tile=64,1,"));
  EXPECT_THAT(listed(Listing::Json, false), HasSubstr("\"speedup\": 2.0"));
}

TEST_F(StoreTest, ListsInPiecesHoldsNoLockAndStopsWhenTold) {
  const std::unique_ptr<Store> store = Store::open(path_).value();
  ASSERT_TRUE(store->add(sample_result()));
  run_sql(
      "WITH RECURSIVE turn(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM turn WHERE i < 2500) "
      "INSERT INTO results (schedule_id, method) SELECT 1, 'cold' FROM turn");
  EXPECT_EQ(count(), 2501);
  int pieces = 0;
  const Result<void> ended = store->list(Listing::Csv, true, [&](std::string_view) -> Result<void> {
    run_sql("UPDATE results SET m = 7 WHERE id = 1");
    return ++pieces == 2 ? fail(FailureKind::Cancelled, "enough") : Result<void>();
  });
  EXPECT_EQ(ended.error().kind, FailureKind::Cancelled);
  EXPECT_EQ(pieces, 2);
}

TEST_F(StoreTest, RunsAreFoundByWordsCardAndDateAndAreRenamedAndDeleted) {
  const std::unique_ptr<Store> store = Store::open(path_).value();
  StoredResult result = sample_result();
  const std::int64_t plain = result.run = store->begin_run("bench", "card").value();
  ASSERT_TRUE(store->add(result));
  result.run = store->begin_run("tune", "other card").value();
  result.schedule = find_problem("w4a16").value().text;
  ASSERT_TRUE(store->add(result));
  result.method = "quick";
  ASSERT_TRUE(store->add(result));

  const auto names = [&](const RunFilter& filter) {
    std::string found;
    for (const StoredRun& run : std::vector(store->find_runs(filter).value())) found += run.name + ";";
    return found;
  };
  EXPECT_EQ(names({}), "tune;bench;");
  EXPECT_EQ(names({.words = {"W4A16", "2x3x4"}}), "tune;");
  EXPECT_EQ(names({.words = {"%"}}), "");
  EXPECT_EQ(names({.device = "card"}), "bench;");
  EXPECT_EQ(names({.since = "2999"}), "");
  EXPECT_EQ(store->find_runs({}).value().at(0).results, 1);
  EXPECT_EQ(store->results_of(plain, 10).value().at(0).measurement.speedup(), 2);

  ASSERT_TRUE(store->rename_run(plain, "'; mine"));
  ASSERT_TRUE(store->delete_run(result.run));
  EXPECT_EQ(names({}), "'; mine;");
  EXPECT_EQ(count(), 1);
}

TEST_F(StoreTest, TheBestKnownComputesTheSameProblemAndWasTimedWithCare) {
  const std::unique_ptr<Store> store = Store::open(path_).value();
  const auto timed = [](const char* problem, double us, const char* method) {
    StoredResult result = sample_result(us);
    result.schedule = find_problem(problem).value().text + "size m = 1\nsize n = 1\nsize k = 1\n";
    result.method = method;
    result.measurement.dtype = "bf16";
    result.measurement.knobs.clear();
    return result;
  };
  for (const StoredResult& result :
       {timed("w4a16", 9, "cold"), timed("w4a16", 7, "cold"), timed("w4a16", 8, "cold"),
        timed("w4a16", 1, "quick"), timed("mxfp4", 2, "cold")}) {
    ASSERT_TRUE(store->add(result));
  }
  EXPECT_EQ(store->best_known(timed("w4a16", 0, "cold")).value().value().measurement.us(), 7);
  EXPECT_FALSE(store->best_known(timed("linear_residual", 0, "cold")).value());
}

TEST_F(StoreTest, ProcessesShareItFromItsCreation) {
  const auto add_ten = [&] {
    const auto store = Store::open(path_);
    for (int i = 0; i < 10; ++i) {
      if (!store || !(*store)->add(sample_result())) return 1;
    }
    return 0;
  };
  for (const pid_t child : {in_child(add_ten), in_child(add_ten), in_child(add_ten)})
    EXPECT_EQ(status_of(child), 0);
  EXPECT_EQ(count(), 30);
}

TEST_F(StoreTest, AKillLosesNothingThatWasAdded) {
  std::size_t acknowledged = 0;
  for (int round = 0; round < 5; ++round) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    const pid_t child = in_child([&] {
      const auto store = Store::open(path_);
      while (store && (*store)->add(sample_result()) && ::write(ends[1], "+", 1) == 1) continue;
      return 1;
    });
    ::close(ends[1]);
    char mark = 0;
    for (bool first = true; ::read(ends[0], &mark, 1) == 1; first = false) {
      ++acknowledged;
      if (first) ::usleep(300 * round);
      ::kill(child, SIGKILL);
    }
    ::close(ends[0]);
    EXPECT_EQ(status_of(child), -1);
    EXPECT_GE(count(), acknowledged);
  }
}

TEST_F(StoreTest, AFullDiskLosesNothingThatWasAdded) {
  const int added = status_of(in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1 << 16, 1 << 16};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    const auto store = Store::open(path_);
    StoredResult large = sample_result();
    large.measurement.failure.assign(5000, 'x');
    int done = 0;
    while (done < 100 && store && (*store)->add(large)) ++done;
    return done;
  }));
  EXPECT_THAT(added, testing::AllOf(testing::Gt(0), testing::Lt(100)));
  EXPECT_EQ(count(), added);
}

TEST_F(StoreTest, LeavesANewerStoreAlone) {
  ASSERT_TRUE(Store::open(path_));
  run_sql("PRAGMA user_version = 99");
  expect_refused_and_untouched("has version 99");
}

TEST_F(StoreTest, LeavesAnotherProgramsDatabaseAlone) {
  run_sql("CREATE TABLE notes (text)");
  expect_refused_and_untouched("another program's");
}

TEST_F(StoreTest, LeavesADamagedStoreAlone) {
  ASSERT_TRUE(Store::open(path_).value()->add(sample_result()));
  std::string bytes = read_file(path_, 1 << 24).value();
  ASSERT_TRUE(save_file(path_, bytes.replace(4096, 8192, 8192, 'x')));
  expect_refused_and_untouched("is damaged");
  ASSERT_TRUE(save_file(path_, std::string(5000, 'x')));
  expect_refused_and_untouched("is damaged");
}

}  // namespace
}  // namespace tilewright::explore
