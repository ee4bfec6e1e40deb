// What Runs takes from files and from the library.

#include <QFileInfo>

#include <algorithm>
#include "jobs/saved.h"
#include "language/edit.h"
#include "trace/chrome.h"
#include "ui/common/text.h"
#include "ui/model/runs.h"

namespace tilewright::ui {

void Runs::show_results(const std::vector<jobs::Results>& recorded) {
  for (const jobs::Results& results : recorded) {
    for (Curve& curve : curves_of(results, Curve::Source::File)) add_recording(std::move(curve));
  }
  emit curves_opened();
  for (const jobs::Results& results : recorded) emit results_opened(results);
}

void Runs::add_recording(Curve curve) {
  for (Curve& old : curves_) old.shown = old.shown && !(curve.shown && old.source == Curve::Source::Sample);
  add_curve(std::move(curve));
  emit curves_changed();
}

bool Runs::open_trace(const QString& path, std::string_view json) {
  auto trace = trace::from_chrome_json(json);
  if (!trace) {
    session_.report("Cannot show " + path + ": " + qt(trace.error().message()));
    return false;
  }
  std::string text = trace->provenance.schedule;
  const Machine& machine = session_.machine();
  if (const std::string& arch = trace->provenance.arch;
      machine.searching() || arch != machine.chosen_target().name)
    text = language::set_arch(text, arch);
  Document& document = session_.add({QFileInfo(path).completeBaseName() + ".tw", {}, qt(text)}, qt(text));
  document.history().visit(text).trace = std::make_shared<const trace::Trace>(*std::move(trace));
  emit version_changed();
  emit trace_opened();
  return true;
}

void Runs::open_row(const jobs::ResultRow& row, const jobs::Results& conditions) {
  const Result<std::string> text = text_of(row).and_then([&](const std::string& sized) {
    return write_overrides(sized, {.sm_count = conditions.card.multiprocessors});
  });
  if (!text) return session_.report(text.error());
  const QString name = row.source.empty() ? "point.tw" : QFileInfo(qt(row.source)).fileName();
  Version& version = session_.add({name, {}, qt(*text)}, qt(*text)).history().visit(*text);
  if (!row.measurement.ok) return;
  version.measurement = row.measurement;
  version.measured_by = conditions.method;
  version.measured_on = conditions.date;
  version.recalled = true;
  emit version_changed();
}

void Runs::open_best_known() {
  when_built([this] {
    const BuildPtr built = session_.document().latest();
    if (!built->workload)
      return session_.report("There is no problem to look up: " + qt(built->diagnostics.front().message));
    const Machine& machine = session_.machine();
    const explore::StoredResult pattern{
        .schedule = built->text,
        .method = std::string(name_of(machine.method())),
        .measurement = {built->workload->sample_sizes(), std::string(name_of(built->workload->input_type())),
                        built->workload->layout()}};
    const auto look_up = [pattern, card = built->card,
                          own = machine.spec_is_own() ? machine.card()->name : ""](explore::Store& store) {
      return store.devices().and_then([&](const std::vector<std::string>& devices) {
        const auto device = std::ranges::find_if(devices, [&](const std::string& name) {
          return own.empty() ? card_from(*card.target, {name}).name == card.name : name == own;
        });
        explore::StoredResult wanted = pattern;
        if (device != devices.end()) wanted.measurement.device = *device;
        return store.best_known(wanted);
      });
    };
    library_.ask(reader_, look_up, [this, built](const Result<std::optional<explore::StoredResult>>& best) {
      if (!best) return session_.report(best.error());
      if (!*best) {
        return session_.report("The library has no result for this problem at these sizes on the " +
                               qt(built->card.name) + ". Tune finds one.");
      }
      const jobs::Results found = jobs::results_from({**best}).at(0);
      open_row(found.rows[0], found);
    });
  });
}

}  // namespace tilewright::ui
