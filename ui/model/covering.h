#pragma once

#include <QObject>
#include <vector>

#include "jobs/cover.h"

namespace tilewright::ui {

class Runs;
class Session;

struct CoverOrder {
  jobs::CoverRange wanted;
  bool built_in = true;  ///< The built-in schedules, in place of the current one.
  int seconds = 0;
};

/// The search for a cover of the current problem, and the covers that are on show.
class Covering : public QObject {
  Q_OBJECT

 public:
  Covering(Session& session, Runs& runs);

  void start(const CoverOrder& order);
  /// Opens a tab for one kernel, with that size as its sample.
  void open_kernel(const jobs::Cover& cover, std::size_t kernel, std::int64_t size);
  /// Writes the kernels of one of covers(), and its measurements.
  void save(jobs::Cover cover, const QString& folder);

  /// That of the latest search, or those of the latest results file that had any.
  [[nodiscard]] const std::vector<jobs::Cover>& covers() const { return covers_; }
  /// "Measured live on ...", "Recorded on ..."
  [[nodiscard]] const QString& provenance() const { return provenance_; }
  [[nodiscard]] gpu::Method method() const { return conditions_.method; }
  [[nodiscard]] bool running() const;

 signals:
  void changed();
  void opened();

 private:
  void launch(const CoverOrder& order);
  void conclude(const jobs::Cover& cover);
  void show_results(const jobs::Results& results);

  Session& session_;
  Runs& runs_;
  std::vector<jobs::Cover> covers_;
  jobs::Results conditions_;  ///< Without rows.
  QString provenance_;
};

}  // namespace tilewright::ui
