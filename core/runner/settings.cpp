#include "runner/settings.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "language/text.h"
#include "support/file.h"

namespace tilewright {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr std::size_t kLargestFile = std::size_t{1} << 20;

bool is_plain(std::string_view word, std::string_view marks) {
  return !word.empty() && std::ranges::all_of(word, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           marks.find(letter) != std::string_view::npos;
  });
}

/// Returns what is wrong with them, or nothing.
std::string find_fault(const std::vector<RunnerSpec>& runners) {
  std::set<std::string> names;
  for (const RunnerSpec& runner : runners) {
    if (!is_plain(runner.name, "-_.") || runner.name.starts_with('-')) {
      return fmt::format("'{}' cannot name a runner; use letters and digits, with '-', '_' or '.' among them",
                         runner.name);
    }
    if (runner.name == RunnerSpec{}.name && runner != RunnerSpec{})
      return "the runner 'local' cannot be changed; pick another name";
    if (!names.insert(runner.name).second) return fmt::format("two runners are named '{}'", runner.name);
    if (runner != RunnerSpec{} && runner.prefix.empty() && runner.program.empty()) {
      return fmt::format("the runner '{}' needs a prefix, such as 'ssh HOST'", runner.name);
    }
  }
  return "";
}

Result<std::vector<RunnerSpec>> parse_runners(const std::string& text) {
  std::vector<RunnerSpec> runners(1);
  try {
    const json root = json::parse(text);
    if (const auto version = root.at("version").get<std::int64_t>(); version > kVersion) {
      return fail(FailureKind::Refused,
                  fmt::format("it has version {}, and this Tilewright reads up to {}", version, kVersion));
    }
    for (const json& entry : root.at("runners").get_ref<const json::array_t&>()) {
      const json& prefix = entry.at("prefix");
      const Result<std::vector<std::string>> words = prefix.is_string()
                                                         ? split_command(prefix.get<std::string>())
                                                         : prefix.get<std::vector<std::string>>();
      if (!words) return tl::unexpected(words.error());
      runners.push_back({entry.at("name").get<std::string>(), *words, entry.value("program", "")});
    }
  } catch (const json::exception& error) {
    const std::string_view what = error.what();
    return fail(FailureKind::Refused, std::string(what.substr(what.find("] ") + 2)));
  }
  if (std::string fault = find_fault(runners); !fault.empty())
    return fail(FailureKind::Refused, std::move(fault));
  return runners;
}

}  // namespace

Result<std::string> runners_file() { return config_path("runners.json"); }

Result<std::vector<RunnerSpec>> load_runners(const Result<std::string>& file) {
  if (!file) return std::vector<RunnerSpec>(1);
  const std::string& path = *file;
  if (::access(path.c_str(), F_OK) != 0) return std::vector<RunnerSpec>(1);
  const Result<std::string> text = read_file(path, kLargestFile);
  if (!text) return tl::unexpected(text.error());
  Result<std::vector<RunnerSpec>> runners = parse_runners(language::decode_text(*text));
  if (!runners)
    return fail(FailureKind::Refused,
                fmt::format("cannot read the runners in {}: {}", path, runners.error().message()));
  return runners;
}

Result<void> save_runners(const std::vector<RunnerSpec>& runners, const Result<std::string>& file) {
  if (!file) return tl::unexpected(file.error());
  const std::string& path = *file;
  if (std::string fault = find_fault(runners); !fault.empty())
    return fail(FailureKind::Refused, std::move(fault));
  if (const auto present = load_runners(path); !present) return tl::unexpected(present.error());
  json entries = json::array();
  for (const RunnerSpec& runner : runners) {
    if (runner == RunnerSpec{}) continue;
    entries.push_back({{"name", runner.name}, {"prefix", runner.prefix}});
    if (!runner.program.empty()) entries.back()["program"] = runner.program;
  }
  const json root{{"version", kVersion}, {"runners", entries}};
  if (const std::size_t slash = path.rfind('/'); slash != std::string::npos && slash > 0) {
    if (Result<void> made = make_folders(path.substr(0, slash)); !made) return made;
  }
  return save_file(path, root.dump(2, ' ', false, json::error_handler_t::replace) + "\n");
}

Result<RunnerSpec> find_runner(std::string_view name, const Result<std::string>& file) {
  if (name.empty() || name == RunnerSpec{}.name) return RunnerSpec{};
  if (!file) return tl::unexpected(file.error());
  const std::string& path = *file;
  return load_runners(path).and_then([&](const std::vector<RunnerSpec>& runners) -> Result<RunnerSpec> {
    std::string names;
    for (const RunnerSpec& runner : runners) {
      if (runner.name == name) return runner;
      names += (names.empty() ? "" : ", ") + runner.name;
    }
    return fail(FailureKind::Refused,
                fmt::format("there is no runner '{}' in {}; there is {}", name, path, names));
  });
}

Result<std::vector<std::string>> split_command(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    // A command copied from a web page may have no-break spaces.
    const bool no_break = text.substr(i).starts_with("\xc2\xa0");
    if (quote == 0 && (no_break || std::isspace(static_cast<unsigned char>(letter)) != 0)) {
      i += no_break ? 1 : 0;
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    const bool escapes = letter == '\\' && i + 1 < text.size() &&
                         (quote == 0 || (quote == '"' && (text[i + 1] == '"' || text[i + 1] == '\\')));
    if (escapes) {
      words.back() += text[++i];
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (quote != 0 && letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0)
    return fail(FailureKind::Refused, fmt::format("the prefix has a {} that is never closed", quote));
  return words;
}

std::string join_command(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    if (!text.empty()) text += ' ';
    if (is_plain(word, "-_./=:,@+%")) {
      text += word;
      continue;
    }
    text += '\'';
    for (const char letter : word) text += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
    text += '\'';
  }
  return text;
}

}  // namespace tilewright
