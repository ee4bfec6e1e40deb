#pragma once

#include <gmock/gmock.h>

#include <QFile>
#include <QTemporaryDir>
#include <atomic>
#include <memory>

#include "tests/ui/driver/driver.h"
#include "ui/measure/chart.h"

/// GoogleTest would print a QString as a list of bytes.
inline void PrintTo(const QString& text, std::ostream* out) { *out << '"' << text.toStdString() << '"'; }

namespace tilewright::ui {

using testing::AllOf;

MATCHER_P(Holds, words, "") { return arg.contains(words); }

/// Controls a stand-in for a GPU, whose times are made up: 100 TFLOPS, or 110 with 3 stages, against 125.
/// By any method but the default, ours are twice that.
struct ImaginaryGpu {
  static constexpr std::int64_t kFaultingSize = 768;
  static constexpr std::int64_t kPaddedSize = 1001;  ///< Here its baseline is not plain.

  bool present = true;
  /// How many more measurements may finish. The next waits until it is cancelled or this is raised.
  std::atomic<int> allowance = 1'000'000;
  std::atomic<int> started = 0;
  std::atomic<bool> compiles_end = true;  ///< Otherwise each waits until it is cancelled.
  std::atomic<int> partners = 0;          ///< The further runners of the last search.
};

BackendFactory backend_of(const std::shared_ptr<ImaginaryGpu>& gpu);

/// A window at its first start, with a folder to work in.
class WindowTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override { user.reset(); }

  void restart(const QStringList& files = {});
  [[nodiscard]] QString path(const QString& name) const { return folder.filePath(name); }
  QString write(const QString& name, const QByteArray& bytes) const;
  [[nodiscard]] QString read(const QString& name) const;
  /// Makes the next file dialog choose that file of the folder.
  void choose_file(const QString& name) const;
  [[nodiscard]] const ChartData& chart_named(const QString& name) const {
    return user->find<Chart>(name).chart_data();
  }
  void sweep(const QString& over, const QString& values) const;

  QTemporaryDir folder;
  std::shared_ptr<ImaginaryGpu> gpu = std::make_shared<ImaginaryGpu>();
  std::unique_ptr<Driver> user;
};

}  // namespace tilewright::ui
