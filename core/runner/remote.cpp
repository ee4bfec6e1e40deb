#include "runner/remote.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "runner/settings.h"
#include "support/file.h"
#include "support/process.h"
#include "support/version.h"

namespace tilewright {
namespace {

constexpr const char* kWorkerName = "tilewright-cli";
constexpr std::size_t kLargestProgram = std::size_t{1} << 30;

// Each script is one line with no `!`, so that any login shell passes it on to sh.

/// Arguments: the version, and a further place to look.
constexpr const char* kStartScript =
    R"(d="$HOME/.cache/tilewright/worker-$1"; )"
    R"(if [ -x "$d/tilewright-cli" ]; then export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$d"; )"
    R"(exec "$d/tilewright-cli" worker; fi; )"
    R"(if [ -x "$2" ]; then exec "$2" worker; fi; exec tilewright-cli worker)";

/// Arguments: the version, and the file's name and length. A copy that breaks off leaves nothing.
constexpr const char* kCopyScript =
    R"(d="${HOME:?}/.cache/tilewright/worker-$1"; t="$d/part.$$"; )"
    R"sh(mkdir -p "$d" && cat > "$t" && [ "$(wc -c < "$t")" -eq "$3" ] && chmod 755 "$t" && mv -f "$t" "$d/$2" )sh"
    R"(|| { rm -f "$t"; exit 1; })";

std::string name_in(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::int64_t count_shells(const std::vector<std::string>& prefix) {
  return std::ranges::count(prefix, "ssh", name_in);
}

std::vector<std::string> libraries_to_copy(const std::string& program) {
  constexpr std::array kSystem{"libc.so",  "libm.so",      "libdl.so",    "libpthread.so",
                               "librt.so", "libstdc++.so", "libgcc_s.so", "ld-linux"};
  std::vector<std::string> paths;
  std::istringstream lines(run_process({"ldd", program}).value_or(Finished{}).output);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t arrow = line.find("=> /");
    if (arrow == std::string::npos) continue;
    const std::string path = line.substr(arrow + 3, line.rfind(" (") - arrow - 3);
    if (std::ranges::none_of(kSystem, [&](const char* name) { return name_in(path).starts_with(name); }))
      paths.push_back(path);
  }
  return paths;
}

Result<void> copy_file(const RunnerSpec& spec, const std::string& path, const std::string& name,
                       const Control& control) {
  if (control.progress) control.progress("copying " + name);
  const Result<Finished> copied = read_file(path, kLargestProgram).and_then([&](const std::string& bytes) {
    return run_process(behind_prefix(spec.prefix, {"sh", "-c", kCopyScript, "sh", std::string(version()),
                                                   name, std::to_string(bytes.size())}),
                       bytes, control.stop);
  });
  if (!copied) return tl::unexpected(copied.error());
  if (copied->status == 0) return {};
  return fail(FailureKind::Internal,
              fmt::format("cannot copy {} to runner {} (status {}): {}", name, spec.name, copied->status,
                          copied->errors.substr(0, copied->errors.find_last_not_of("\r\n") + 1)));
}

}  // namespace

std::vector<std::string> behind_prefix(const std::vector<std::string>& prefix,
                                       std::vector<std::string> words) {
  for (std::int64_t shells = count_shells(prefix); shells > 0; --shells) words = {join_command(words)};
  std::vector<std::string> command;
  for (const std::string& word : prefix) {
    command.push_back(word);
    // Inside an allocation srun starts as many tasks as that has, all on one pair of streams.
    if (name_in(word) == "srun") command.insert(command.end(), {"--nodes=1", "--ntasks=1"});
  }
  command.insert(command.end(), words.begin(), words.end());
  return command;
}

std::string local_worker() {
  const std::string self = this_program();
  return find_program(kWorkerName, {self.substr(0, self.rfind('/'))}).value_or(kWorkerName);
}

std::vector<std::string> worker_command(const RunnerSpec& spec) {
  if (!spec.program.empty()) return behind_prefix(spec.prefix, {spec.program, "worker"});
  if (spec.prefix.empty()) return {local_worker(), "worker"};
  // A cluster's nodes usually see this machine's files; a host behind ssh has its own.
  return behind_prefix(spec.prefix, {"sh", "-c", kStartScript, "sh", std::string(version()),
                                     count_shells(spec.prefix) == 0 ? local_worker() : ""});
}

Result<void> copy_worker(const RunnerSpec& spec, const Control& control, const std::string& program) {
  if (spec.prefix.empty() || !spec.program.empty()) {
    return fail(FailureKind::Refused,
                fmt::format("runner {} would not use a copy: that takes a prefix, and no program of its own",
                            spec.name));
  }
  for (const std::string& library : libraries_to_copy(program)) {
    if (Result<void> copied = copy_file(spec, library, name_in(library), control); !copied) return copied;
  }
  return copy_file(spec, program, kWorkerName, control);
}

}  // namespace tilewright
