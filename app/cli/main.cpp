// The only source that includes CLI11, which is slow to compile.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <span>

#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "runner/worker.h"
#include "support/version.h"

namespace tilewright::cli {
namespace {

enum class Files : std::uint8_t { One, Several, Any };

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tilewright-cli " + std::string(version()));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Exit status: 0 done, 1 a kernel was wrong or faulted, 2 input refused, 3 a GPU or library is "
        "missing,\n"
        "4 a worker or Tilewright failed, 130 interrupted.");
    add_reading_commands();
    add_running_commands();
    add_tune();
    add_export();
    add_listing_commands();
    // run_if_worker serves it; it is here for --help.
    app_.add_subcommand("worker", "Serve requests on the standard streams (started by the other commands)");
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const bool json =
          std::any_of(argv, argv + argc, [](std::string_view word) { return word == "--json"; });
      return report(refusal(std::string(error.what()) + "; see --help"), json);
    }
    if (command_ == nullptr) {
      print_error(app_.help());
      return static_cast<int>(FailureKind::Refused);
    }
    if (options_.json) answer_interrupts_in_json();
    return run_guarded([&] { return command_(options_); }, options_.json);
  }

 private:
  using Command = int (*)(const Options&);

  CLI::App& add_command(const std::string& name, const std::string& help, Command command) {
    CLI::App& app = *app_.add_subcommand(name, help);
    app.callback([this, command] { command_ = command; });
    app.add_flag("--json", options_.json, "Print one JSON object");
    return app;
  }

  static void add_repeatable(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                             const std::string& form, const std::string& help) {
    app.add_option(name, values, help)->allow_extra_args(false)->type_name(form);
  }

  void add_runner(CLI::App& app) {
    add_repeatable(app, "--runner", options_.runners, "NAME", "Where the GPU is (default: this machine)");
  }

  CLI::App& add_schedule_command(const std::string& name, const std::string& help, Command command,
                                 Files files = Files::One) {
    CLI::App& app = add_command(name, help, command);
    CLI::Option& file =
        *app.add_option("FILE", options_.files, "A schedule (.tw), or an exported .cu")->type_name("");
    if (files == Files::One) file.expected(1)->allow_extra_args(false);
    file.required(files != Files::Any);
    add_repeatable(
        app, "--size", options_.sizes, "m=100,n=64",
        files == Files::One ? "Sizes" : "Sizes: values (m=1,16), or ranges (m=1..4096, m=n=128..1024:128)");
    add_repeatable(app, "--set", options_.knobs, "KNOB=VALUE,...", "Knobs");
    app.add_option("--problem", options_.problem, "Compute this in place of the schedule's own problem")
        ->type_name("NAME|FILE");
    app.add_option("--routing", options_.routing,
                   "How a grouped problem's rows are dealt; a file gives each group's")
        ->type_name("random|skew=X,seed=N|FILE");
    app.add_option("--dtype", options_.dtype, "Another type for A and B, and for the other tensors with them")
        ->type_name("TYPE");
    app.add_option("--layout", options_.layout, "nn is A[m,k] B[k,n]; t transposes one")
        ->type_name("nn|nt|tn|tt");
    app.add_option("--arch", options_.arch,
                   "The architecture (default: the schedule's, else the GPU's, else sm_90a)")
        ->type_name("sm_NN");
    app.add_option("--card", options_.card, "The card to make kernels for, as `cards` lists them")
        ->type_name("NAME");
    add_runner(app);
    app.add_option("--gpu", options_.gpu, "Which of the runner's cards")
        ->type_name("N")
        ->check(CLI::Range(0, 1023));
    app.add_option("--pick", options_.pick, "Which schedule of a .cu that holds several")
        ->type_name("N")
        ->check(CLI::Range(1, 100000));
    if (files != Files::One) add_shapes(app);
    return app;
  }

  void add_shapes(CLI::App& app) {
    CLI::Option* list = app.add_option("--shapes", options_.shapes,
                                       "A shape list in any known format, or a model's config.json");
    add_tensor_parallel(app)->needs(list->type_name("FILE"));
    add_samples(app);
  }

  CLI::Option* add_tensor_parallel(CLI::App& app) {
    return app.add_option("--tp", options_.tensor_parallel, "One GPU's share of a model that this many hold")
        ->type_name("N")
        ->check(CLI::Range(1, 1024));
  }

  void add_samples(CLI::App& app) {
    app.add_option("--samples", options_.samples, "Draw this many sizes from the ranges")
        ->type_name("N")
        ->check(CLI::Range(1, 100000));
    add_seed(app, "Seeds that draw (default: 1)");
  }

  void add_seed(CLI::App& app, const std::string& help) {
    app.add_option_function<std::uint64_t>(
           "--seed", [this](std::uint64_t seed) { options_.seed = seed; }, help)
        ->type_name("N")
        ->check(check_seed);
  }

  static std::string check_seed(const std::string& text) {
    char* end = nullptr;
    errno = 0;
    std::ignore = std::strtoull(text.c_str(), &end, 0);
    const bool fits = errno == 0 && *end == '\0' && text.find('-') == std::string::npos;
    return fits ? "" : "it must be a whole number from 0 to 2^64 - 1";
  }

  CLI::Option* add_output(CLI::App& app, const std::string& form, const std::string& help) {
    const auto is_a_name = [](const std::string& path) {
      return path == "-" ? "give the name of a file" : "";
    };
    return app.add_option("-o,--output", options_.output, help)->type_name(form)->check(is_a_name);
  }

  void add_reading_commands() {
    CLI::App& lower = add_schedule_command("lower", "Print the loop nest", run_lower);
    CLI::Option* step = lower.add_option_function<int>(
        "--step", [this](int steps) { options_.step = steps; }, "After N steps only (0: unscheduled)");
    step->type_name("N")->check(CLI::Range(0, 100000));
    lower.add_flag("--passes", options_.passes, "After each lowering pass")->excludes(step);

    add_schedule_command("cuda", "Print the kernel", run_cuda);

    CLI::App& compile =
        add_schedule_command("compile", "Compile with NVRTC: registers, spills, launch shape", run_compile);
    compile.add_flag("--ptx", options_.ptx, "Print the PTX too");
    compile.add_flag("--sass", options_.sass, "Print the SASS too (needs nvdisasm)");
    add_output(compile, "FILE", "Save the cubin");
    add_compile_timeout(compile, "--timeout,--compile-timeout");

    CLI::App& analyze = add_schedule_command("analyze", "Print static figures and advice", run_analyze);
    CLI::Option* apply =
        analyze.add_option("--apply", options_.apply, "Make the first advised edit, or the Nth");
    apply->expected(0, 1)->default_str("1")->type_name("N")->check(CLI::Range(1, 1000));
    add_output(analyze, "FILE", "Where the edited schedule goes (default: over FILE)")->needs(apply);
    analyze.add_flag("--no-advice", options_.no_advice, "Print only the figures")->excludes(apply);
    analyze.add_option("--trace", options_.trace, "Base the advice on what `trace -o` measured")
        ->type_name("FILE");
    add_seconds(analyze, "--seconds", options_.advice_seconds, "For trying edits (default: 3)");
  }

  void add_running_commands() {
    CLI::App& check =
        add_schedule_command("check", "Run on random data against a float64 reference", run_check);
    check.add_option("--on", options_.check_on, "Default: the GPU if there is one")
        ->check(CLI::IsMember({"sim", "gpu"}))
        ->type_name("");
    check.add_flag("--infinities", options_.infinities, "Add a call with Infs among the inputs");
    add_seed(check, "Repeat the inputs of an earlier check");

    CLI::App& bench =
        add_schedule_command("bench", "Check, then time beside cuBLAS", run_bench, Files::Several);
    CLI::Option* method = add_method(bench, gpu::kMethods);
    bench
        .add_flag_callback(
            "--sustained", [this] { options_.method = gpu::Method::Sustained; },
            "Time at the power limit, with no rests: short for --method sustained")
        ->excludes(method);
    bench.add_flag("--no-cublas", options_.no_cublas, "Time our kernel alone");
    bench.add_flag("--dispatch", options_.dispatch,
                   "At each size, time only the kernel that an export of these would run");
    add_output(bench, "FILE", "Save the results, as JSON or (for a .csv) as CSV");
    add_no_store(bench);

    CLI::App& profile = add_schedule_command("profile", "Read the hardware's counters", run_profile);
    profile.add_flag("--no-cublas", options_.no_cublas, "Profile our kernel alone");

    CLI::App& trace =
        add_schedule_command("trace", "Measure where the time goes inside the kernel", run_trace);
    add_output(trace, "FILE", "Save the timeline in Chrome's trace format");
    add_count(trace, "--blocks", options_.most_blocks, 65536,
              "Blocks whose tiles are stamped (default: 16384)");
    add_count(trace, "--detail", options_.detailed_blocks, 32,
              "Blocks whose waits and copies are stamped too (default: 8)");
    add_count(trace, "--stamps", options_.most_stamps, 32768,
              "Stamps kept for each role of those (default: 8192)", 16);
    trace.add_flag("--no-advice", options_.no_advice, "Print only what was measured");

    for (CLI::App* app : {&check, &bench, &profile, &trace}) {
      add_timeout(*app);
      add_compile_timeout(*app, "--compile-timeout");
    }
  }

  static void add_count(CLI::App& app, const std::string& name, std::optional<int>& count, int most,
                        const std::string& help, int least = 1) {
    app.add_option_function<int>(
           name, [&count](int given) { count = given; }, help)
        ->type_name("N")
        ->check(CLI::Range(least, most));
  }

  static std::string check_seconds(const std::string& text) {
    const double seconds = std::strtod(text.c_str(), nullptr);
    return seconds > 0 && seconds < 1e7 ? "" : "it must be a number of seconds above 0";
  }

  static void add_seconds(CLI::App& app, const std::string& name, std::optional<double>& seconds,
                          const std::string& help) {
    app.add_option_function<double>(
           name, [&seconds](double given) { seconds = given; }, help)
        ->type_name("SECONDS")
        ->check(check_seconds);
  }

  void add_compile_timeout(CLI::App& app, const std::string& name) {
    add_seconds(app, name, options_.compile_seconds, "After which a compile is given up (default: 300)");
  }

  void add_timeout(CLI::App& app) {
    app.add_option("--timeout", options_.timeout_seconds,
                   "After which a call on a GPU counts as hung (default: by its size), or a simulation ends "
                   "(default: 120)")
        ->type_name("SECONDS")
        ->check(check_seconds);
  }

  CLI::Option* add_method(CLI::App& app, std::span<const gpu::Method> methods) {
    std::vector<std::string> names;
    for (const gpu::Method method : methods) names.emplace_back(name_of(method));
    const auto choose = [this](const std::string& name) {
      options_.method = gpu::method_named(name).value_or(gpu::kDefaultMethod);
    };
    return app
        .add_option_function<std::string>(
            "--method", choose, "What comes before each timed call (default: after-kernel, as in a model)")
        ->type_name("")
        ->check(CLI::IsMember(names));
  }

  void add_no_store(CLI::App& app) {
    app.add_flag("--no-store", options_.no_store, "Leave the results store alone");
  }

  void add_tune() {
    CLI::App& app = add_schedule_command(
        "tune", "Search the knobs; with no FILE, those of the built-in schedules", run_tune, Files::Any);
    app.remove_option(app.get_option("--gpu"));
    add_seconds(app, "--seconds", options_.seconds, "For each shape (default: 10, and 60 with --cover)");
    add_output(app, "FOLDER", "Save each winning schedule, and results.json");
    add_repeatable(app, "--dynamic", options_.dynamic, "m,...",
                   "Tune one kernel for the shapes that differ only in these sizes");
    add_method(app, std::array{gpu::Method::AfterKernel, gpu::Method::BackToBack});
    app.add_option("--cover", options_.cover,
                   "Find up to eight kernels that together serve this range of a size")
        ->type_name("m=1..4096")
        ->excludes("--dynamic");
    app.add_flag("--fresh", options_.fresh, "Do not resume from the results store");
    app.add_flag("--estimate", options_.estimate, "List the cost model's ranking, and measure nothing");
    add_no_store(app);
  }

  void add_export() {
    CLI::App& app =
        add_schedule_command("export", "Write a stand-alone CUDA file", run_export, Files::Several);
    add_output(app, "FILE", "The file to write; with --benchmark, a folder gets a program for each kernel")
        ->required();
    app.add_option("--name", options_.name, "The launcher's name (default: the output's stem)")
        ->type_name("NAME");
    CLI::Option* header = app.add_flag("--header", options_.header, "Write a .h beside it");
    CLI::Option* torch =
        app.add_flag("--torch", options_.torch, "Write a Python module with a PyTorch operator")
            ->excludes(header);
    app.add_flag("--benchmark", options_.benchmark, "Write a program that checks and times against cuBLAS")
        ->excludes(header, torch);
    app.add_flag("--no-fallback", options_.no_fallback,
                 "Add no last-resort kernel for the sizes that none of several takes");
  }

  void add_listing_commands() {
    CLI::App& shapes =
        add_command("shapes", "Read a shape list in any known format, and print it as CSV", run_shapes);
    shapes
        .add_option("FILE", options_.shapes,
                    "A CSV, TunableOp file, cuBLASLt log, CUTLASS list or config.json")
        ->type_name("")
        ->required();
    add_repeatable(shapes, "--size", options_.sizes, "NAME=VALUES",
                   "Values or a range for the list's variables");
    add_tensor_parallel(shapes);
    add_samples(shapes);
    add_output(shapes, "FILE", "Save the CSV");

    CLI::App& results = add_command("results", "Print the results store as CSV", run_results);
    results.add_flag("--all", options_.all, "With every candidate of every search");
    add_output(results, "FILE", "Save it, as CSV or (for a .json) as JSON");

    CLI::App& page = add_command("report", "Write results as one HTML page", run_report);
    page.add_option("FILE", options_.files, "Results of bench or tune, a report, or the JSON of `results`")
        ->type_name("")
        ->required();
    add_output(page, "FILE", "The page to write")->required();
    page.add_option("--title", options_.name, "Its heading (default: the card's name)")->type_name("TEXT");

    add_command("cards", "List the cards that --card can name", run_cards);
    add_runner(add_command("devices", "List GPUs and libraries, and what is missing", run_devices));

    CLI::App& runners = add_command("runners", "Manage the machines that --runner can name", run_runners);
    runners.add_option("ACTION", options_.action, "Default: list. `copy` installs this program there")
        ->check(CLI::IsMember({"list", "add", "remove", "test", "copy"}))
        ->type_name("");
    runners.add_option("NAME", options_.name, "The runner's name")->type_name("");
    runners.add_option("PREFIX", options_.prefix, "What runs a command there, in quotes: 'ssh HOST'")
        ->type_name("");
    runners.add_option("--program", options_.program, "Where tilewright-cli is there")->type_name("PATH");
  }

  CLI::App app_{"Tilewright: write, check, time and export GPU matrix multiplication schedules.",
                "tilewright-cli"};
  Options options_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace tilewright::cli

int main(int argc, char** argv) {
  if (const auto status = tilewright::run_if_worker(argc, argv)) return *status;
  return tilewright::cli::CommandLine().run(argc, argv);
}
