#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "runner/remote.h"
#include "runner/settings.h"

namespace tilewright::cli {
namespace {

void print_runners(const std::vector<RunnerSpec>& runners, bool json) {
  Json object{{"ok", true}, {"file", runners_file().value_or("")}};
  Table table("lll");
  table.add({"runner", "prefix", "program"});
  for (const auto& [name, prefix, program] : runners) {
    object["runners"].push_back({{"name", name}, {"prefix", prefix}, {"program", program}});
    table.add({name, join_command(prefix), program});
  }
  json ? print_json(object) : print(table.text());
}

void add_or_remove(const Options& options) {
  const std::string& name = options.name;
  if (name == RunnerSpec{}.name) throw refusal("the runner 'local' is this machine, and cannot be changed");
  std::vector<RunnerSpec> runners = must(load_runners());
  if (options.action == "remove") must(find_runner(name));
  std::erase_if(runners, [&](const RunnerSpec& runner) { return runner.name == name; });
  if (options.action == "add") {
    // The prefix may come as one quoted argument, or word by word after `--`.
    const std::vector<std::string>& words = options.prefix;
    runners.push_back(
        {name, words.size() == 1 ? must(split_command(words.front())) : words, options.program});
  }
  must(save_runners(runners));
}

}  // namespace

int run_runners(const Options& options) {
  const std::string& action = options.action;
  if ((action == "list") != options.name.empty()) {
    throw refusal(action == "list" ? "`runners list` takes no name"
                                   : fmt::format("`runners {}` needs a runner's name", action));
  }
  if (action == "add" && options.prefix.empty()) {
    throw refusal(fmt::format("give the runner's prefix, as in: runners add {} 'ssh HOST'", options.name));
  }
  if (action != "add" && (!options.prefix.empty() || !options.program.empty())) {
    throw refusal("only `runners add` takes a prefix or a program");
  }

  if (action == "copy")
    must(copy_worker(must(find_runner(options.name)), interruptible(), this_program_as_runner().program));
  if (action == "copy" || action == "test")
    return run_devices({.runners = {options.name}, .json = options.json});
  if (action != "list") add_or_remove(options);
  print_runners(must(load_runners()), options.json);
  return 0;
}

}  // namespace tilewright::cli
