#pragma once

#include <QObject>
#include <vector>

#include "jobs/layers.h"
#include "ui/common/job_thread.h"
#include "ui/model/curve.h"

namespace tilewright::ui {

class Runs;
class Session;

/// A model's layers at several counts of tokens, and the search for their kernels.
class ModelRun : public QObject {
  Q_OBJECT
 public:
  struct Order {
    QString path;    ///< A config.json, a folder with one, or a shape list.
    QString tokens;  ///< As a sweep's values.
    int gpus = 1;
  };

  ModelRun(Session& session, Runs& runs) : session_(session), runs_(runs) {}

  /// Reads the list in the background. It ends a search, and forgets its kernels.
  void open(const Order& order);
  /// `seconds` is for each layer and count. With no GPU, the cost model chooses.
  void serve(jobs::Serving serving, int seconds);
  /// Writes a launcher for each layer, the schedules and the measurements.
  void export_to(const QString& folder);

  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] const std::vector<jobs::Layer>& layers() const { return layers_; }
  /// One, which means nothing, if the list has no variable.
  [[nodiscard]] const std::vector<std::int64_t>& tokens() const { return tokens_; }
  /// All rows so far.
  [[nodiscard]] Curve curve() const;
  [[nodiscard]] bool running() const;

 signals:
  void changed();

 private:
  Session& session_;
  Runs& runs_;
  Order order_;
  std::vector<std::int64_t> tokens_;
  std::vector<jobs::Layer> layers_;
  Curve blank_;  ///< The conditions of the last search.
  CardSpec made_for_;
  JobThread files_;
};

}  // namespace tilewright::ui
