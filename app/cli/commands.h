#pragma once

// Each command returns its exit status, or throws a Stop.

#include "cli/options.h"

namespace tilewright::cli {

int run_lower(const Options& options);
int run_cuda(const Options& options);
int run_compile(const Options& given);
int run_analyze(const Options& options);
int run_cards(const Options& options);
int run_check(const Options& given);
int run_bench(const Options& options);
int run_profile(const Options& options);
int run_trace(const Options& options);
int run_tune(const Options& options);
int run_export(const Options& options);
int run_shapes(const Options& options);
int run_results(const Options& options);
int run_report(const Options& options);
int run_devices(const Options& options);
int run_runners(const Options& options);

}  // namespace tilewright::cli
