#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gpu/timing.h"

namespace tilewright::cli {

/// The command line, parsed. Each command reads the fields of the options that it offers.
struct Options {
  std::vector<std::string> files;
  int pick = 0;  ///< Which schedule of an exported file, counted from 1; 0 if not given.
  std::vector<std::string> sizes;
  std::vector<std::string> knobs;
  std::string problem;
  std::string routing;
  std::string dtype;
  std::string layout;
  std::string arch;
  std::string card;
  std::vector<std::string> runners;
  int gpu = 0;
  double timeout_seconds = 0;
  std::optional<double> compile_seconds;
  bool json = false;
  std::string output;

  std::string shapes;
  int tensor_parallel = 1;
  bool only_prints_shapes = false;
  int samples = 0;
  std::optional<std::uint64_t> seed;
  bool no_store = false;

  std::optional<int> step;
  bool passes = false;

  int apply = 0;  ///< Which advice to follow, counted from 1; 0 for none.
  bool no_advice = false;
  std::optional<double> advice_seconds;

  bool ptx = false;
  bool sass = false;

  std::string check_on;
  bool infinities = false;

  gpu::Method method = gpu::kDefaultMethod;
  bool no_cublas = false;
  bool dispatch = false;

  std::optional<int> most_blocks;
  std::optional<int> detailed_blocks;
  std::optional<int> most_stamps;
  std::string trace;  ///< The file whose measured shares the advice uses.

  std::optional<double> seconds;
  std::string cover;
  std::vector<std::string> dynamic;
  bool fresh = false;
  bool estimate = false;

  bool all = false;

  std::string action = "list";
  std::vector<std::string> prefix;
  std::string program;

  std::string name;
  bool header = false;
  bool benchmark = false;
  bool torch = false;
  bool no_fallback = false;
};

}  // namespace tilewright::cli
