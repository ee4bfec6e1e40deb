#pragma once

// How bench and tune show what they measured.

#include <optional>
#include <string>

#include "cli/output.h"
#include "jobs/results.h"

namespace tilewright::cli {

enum class Totals : std::uint8_t {
  PerSchedule,  ///< Each schedule ran every shape.
  Together,     ///< Each shape has its own schedule.
};

/// The card, a row for each result, and for a list with counts its heaviest rows first and their total.
std::string results_text(const jobs::Results& results, Totals totals);

/// The results file's object, with the totals added.
Json results_json(const jobs::Results& results, Totals totals);

/// Why not every row is ok: `stopped` if the run broke off, else the gravest failure of a row.
std::optional<Failure> failure_of(const jobs::Results& results, const std::optional<Failure>& stopped);

/// "qkv_proj 16x6144x4096 bf16 nt"
std::string problem_text(const jobs::ResultRow& row);

}  // namespace tilewright::cli
