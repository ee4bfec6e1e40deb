#include "cli/output.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>

namespace tilewright::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr std::chrono::seconds kLoggedProgressInterval{3};

struct ProgressLine {
  std::mutex mutex;
  bool shown = false;
  std::chrono::steady_clock::time_point last_logged = std::chrono::steady_clock::now();
};

ProgressLine& progress_line() {
  static ProgressLine line;
  return line;
}

std::atomic<bool> object_is_out = false;
std::atomic<bool> reader_has_left = false;

void put(std::FILE* stream, std::string_view text) { std::fwrite(text.data(), 1, text.size(), stream); }

void put_above_progress(std::FILE* stream, std::string_view text) {
  ProgressLine& line = progress_line();
  const std::scoped_lock lock(line.mutex);
  if (std::exchange(line.shown, false)) put(stderr, kEraseLine);
  errno = 0;
  put(stream, text);
  std::fflush(stream);
  if (stream == stdout && errno == EPIPE) reader_has_left = true;
}

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0U) != 0x80; });
}

}  // namespace

Stop refusal(std::string message) { return {fail(FailureKind::Refused, std::move(message)).value(), {}}; }

Failure interruption() { return fail(FailureKind::Cancelled, "interrupted").value(); }

void add_outcome(Json& object, const std::optional<Failure>& failure, const std::string& file) {
  object["ok"] = !failure;
  if (!failure) return;
  object.update({{"status", static_cast<int>(failure->kind)},
                 {"error", failure->message()},
                 {"file", file},
                 {"diagnostics", to_json(failure->diagnostics)}});
}

int report(const Stop& stop, bool json) {
  const Failure& failure = stop.failure;
  // A missing GPU or a lost worker has no place in the file.
  const bool located = failure.kind == FailureKind::Refused || failure.diagnostics.front().span.line > 0;
  print_diagnostics(failure.diagnostics, located ? stop.source : Source{});
  if (json) {
    Json object;
    add_outcome(object, failure, stop.source.name);
    print_json(object);
  }
  return static_cast<int>(failure.kind);
}

int run_guarded(const std::function<int()>& command, bool json) {
  const auto internal = [](const std::string& message) {
    return Stop(fail(FailureKind::Internal, message).value(), {});
  };
  // Unlike SIG_IGN, a handler is not passed on to the programs that we start.
  std::signal(SIGPIPE, [](int) {});
  try {
    const int status = must(capture_failure(command));
    print_error("");
    if (!output_is_closed() || reader_has_left) return status;
    return report(internal("cannot write to standard output"), false);
  } catch (const Stop& stop) {
    return report(stop, json);
  } catch (const std::bad_alloc&) {
    return report(internal("out of memory"), json);
  } catch (const std::exception& error) {
    return report(internal(std::string("this is a bug in Tilewright: ") + error.what()), json);
  }
}

void print(std::string_view text) { put_above_progress(stdout, text); }

void print_json(const Json& object) {
  if (!object_is_out.exchange(true)) print(json_text(object));
}

bool output_is_closed() { return std::ferror(stdout) != 0; }

std::string json_text(const Json& object) {
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_error(std::string_view text) { put_above_progress(stderr, text); }

void print_diagnostics(const Diagnostics& diagnostics, const Source& source) {
  for (const Diagnostic& diagnostic : diagnostics) {
    const char* severity = diagnostic.severity == Severity::Error ? "error" : "warning";
    print_error(source.name.empty() ? fmt::format("tilewright-cli: {}: {}\n", severity, diagnostic.message)
                                    : render(diagnostic, source.name, source.text));
  }
}

void warn(std::string message) { print_diagnostics({{{}, std::move(message), Severity::Warning}}); }

void show_progress(std::string_view text) {
  ProgressLine& line = progress_line();
  const std::scoped_lock lock(line.mutex);
  const auto now = std::chrono::steady_clock::now();
  if (winsize terminal{}; ::ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0) {
    put(stderr, fmt::format("{}{}", kEraseLine, text.substr(0, terminal.ws_col - 1)));
    line.shown = true;
  } else if (now - line.last_logged >= kLoggedProgressInterval) {
    put(stderr, fmt::format("{}\n", text));
    line.last_logged = now;
  }
}

Json to_json(const Diagnostics& diagnostics) {
  Json list = Json::array();
  for (const Diagnostic& diagnostic : diagnostics) {
    list.push_back({{"severity", diagnostic.severity == Severity::Error ? "error" : "warning"},
                    {"line", diagnostic.span.line},
                    {"column", diagnostic.span.column},
                    {"message", diagnostic.message}});
  }
  return list;
}

Json to_json(const Sizes& sizes) {
  Json object;
  for (const Axis axis : kAxes) object[std::string(name_of(axis))] = sizes[axis];
  return object;
}

std::string sizes_text(const Sizes& sizes) {
  const auto& [b, m, n, k] = sizes.values;
  return fmt::format("{}{}x{}x{}", b == 1 ? "" : fmt::format("{}x", b), m, n, k);
}

std::string Table::text() const {
  std::vector<std::size_t> widths(alignment_.size());
  for (std::size_t column = 0; column < widths.size(); ++column) {
    for (std::size_t row = rows_.size(); row-- > 0;) {
      if (column >= rows_[row].size() || (row == 0 && widths[column] == 0)) continue;
      widths[column] = std::max(widths[column], width_of(rows_[row][column]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      line += (alignment_[column] == 'r' ? padding + row[column] : row[column] + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace tilewright::cli
