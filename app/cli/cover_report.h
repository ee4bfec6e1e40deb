#pragma once

// Runs `tune --cover` on one kind of card, and tells of it.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/output.h"
#include "jobs/cover.h"

namespace tilewright::cli {

class CoverReport {
 public:
  /// The arguments must outlive it.
  CoverReport(const jobs::CoverRange& wanted, const std::vector<Source>& sources,
              const std::vector<explore::Shape>& shapes, jobs::Results blank, std::string folder);

  /// The time since `start` comes out of the first shape's.
  void run(const jobs::TuneMachine& machine, const jobs::TuneOptions& how,
           std::chrono::steady_clock::time_point start);

  [[nodiscard]] Json json() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::optional<Failure> failure() const { return failure_; }
  void save() const;
  void tell_why_stopped() const;

 private:
  void take(jobs::Cover cover);

  const jobs::CoverRange& wanted_;
  const std::vector<Source>& sources_;
  const std::vector<explore::Shape>& shapes_;
  jobs::Results results_;
  std::string folder_;
  bool estimated_ = false;
  std::vector<jobs::Cover> covers_;
  std::optional<Failure> failure_;
  std::optional<Failure> stopped_;
};

}  // namespace tilewright::cli
