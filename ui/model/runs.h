#pragma once

#include <QObject>
#include <functional>
#include <vector>

#include "ui/model/curve.h"
#include "ui/model/library.h"
#include "ui/model/session.h"
#include "ui/model/sweep_plan.h"
#include "ui/model/task.h"

namespace tilewright::ui {

/// Runs the current schedule, and keeps what comes of it. A result is filed under the text that gave it, so
/// it can never be taken for that of a later one.
class Runs : public QObject {
  Q_OBJECT

 public:
  explicit Runs(Session& session);

  void check();
  void measure();
  void profile();
  void trace();
  /// Measures the current text at each point of the plan, as a new curve. With no GPU it estimates.
  void sweep();
  /// The same by the cost model.
  void estimate();
  [[nodiscard]] const SweepPlan& plan() const { return plan_; }
  void set_plan(SweepPlan plan) { plan_ = std::move(plan); }

  /// Whether each edit is measured or, with no GPU, checked.
  void set_live(bool live);

  [[nodiscard]] Library& library() { return library_; }
  /// Checks, measurements, profiles and traces.
  [[nodiscard]] Task& single() { return single_; }
  /// Sweeps and searches.
  [[nodiscard]] Task& batch() { return batch_; }
  /// False, having said why, if there is no GPU.
  bool require_gpu();
  /// Runs `action` once the text as it stands is built.
  void when_built(std::function<void()> action);
  /// The same if the text gives a kernel; else says why it gives none.
  void with_kernel(std::function<void()> action);
  using Points = std::vector<explore::Shape>;
  /// Runs `action` once the plan's points are read; else says why it has none.
  void with_points(const std::function<void(const XAxis&, const Points&)>& action);

  /// Adds a live or estimated curve, to which the batch that has just started will add rows.
  void begin_curve(const QString& name, const XAxis& x_axis, Curve::Source source = Curve::Source::Live);
  void add_row(const jobs::ResultRow& row);

  [[nodiscard]] const std::vector<Curve>& curves() const { return curves_; }
  /// Shows what was measured elsewhere, or at another time.
  void show_results(const std::vector<jobs::Results>& recorded);
  void add_recording(Curve curve);
  /// Opens a saved trace's schedule, with the trace.
  bool open_trace(const QString& path, std::string_view json);
  /// Opens a row's schedule in a new tab, at its sizes and knobs and with its measurement as a recording.
  void open_row(const jobs::ResultRow& row, const jobs::Results& conditions);
  /// Opens the library's fastest kernel for the current problem, on the chosen card and by the chosen method.
  void open_best_known();
  void show_curve(std::size_t index, bool shown);
  void clear_curves();
  /// That of the current text as it is made for the chosen card, by the chosen method; or null.
  [[nodiscard]] const Measurement* measurement() const;
  /// The recording of the current text at its own sizes, if it was made on the chosen card by the chosen
  /// method; or null.
  [[nodiscard]] const Measurement* recording(bool however_made = false) const;

 signals:
  void version_changed();
  void curves_changed();
  void gpu_wanted(const QString& why);
  void curves_opened();
  void trace_opened();
  void results_opened(const tilewright::jobs::Results& results);

 private:
  /// `job` is called with the backend, the request and the control.
  template <typename Job, typename Keep>
  void run_single(const QString& title, const Job& job, const Keep& keep);
  void start_estimate(const XAxis& x_axis, const Points& shapes);
  void start_sweep(const XAxis& x_axis, const Points& shapes);
  void follow_edit();
  void load_recordings();
  void add_curve(Curve curve);
  /// Hides the curves that cannot share a plot with this one: those of another x axis or method.
  void make_room(const Curve& curve);

  Session& session_;
  bool live_ = false;
  std::function<void()> waiting_;
  SweepPlan plan_;
  std::vector<Curve> curves_;
  QString curve_batch_;  ///< The title of the batch that began the newest live curve.
  Library library_;
  JobThread reader_;
  Task single_;
  Task batch_;
};

}  // namespace tilewright::ui
