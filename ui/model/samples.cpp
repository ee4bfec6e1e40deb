#include "ui/model/samples.h"

#include <QDir>
#include <algorithm>

#include "ui/model/starter.h"

namespace tilewright::ui {
namespace {

constexpr auto kLessons = "Lessons";

QByteArray contents(const QString& path) {
  QFile file(path);
  return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

}  // namespace

QString Sample::summary() const {
  QStringList lines;
  for (const QString& line : text.split('\n')) {
    if (!line.startsWith('#')) break;
    lines << line.mid(1).trimmed();
  }
  return lines.join(' ');
}

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all = [] {
    std::vector<Sample> found;
    for (const auto& [group, folder] : {std::pair("Samples", ":/samples"),
                                        {kLessons, ":/samples/lessons"},
                                        {"Built-in schedules", ":/samples/builtin"},
                                        {"Problems", ":/samples/problems"}}) {
      for (const QFileInfo& file : QDir(folder).entryInfoList({"*.tw"}, QDir::Files, QDir::Name)) {
        found.push_back(
            {group, file.fileName(), with_starter_sizes(QString::fromUtf8(contents(file.filePath())))});
      }
    }
    return found;
  }();
  return all;
}

const Sample* find_sample(const QString& name) {
  const auto found = std::ranges::find(samples(), name, &Sample::name);
  return found == samples().end() ? nullptr : &*found;
}

const Sample* neighbouring_lesson(const QString& name, int offset) {
  const Sample* sample = find_sample(name);
  if (sample == nullptr || sample->group != kLessons) return nullptr;
  const auto index = sample - samples().data() + offset;
  const bool exists = index >= 0 && index < std::ssize(samples()) && samples()[index].group == kLessons;
  return exists ? &samples()[index] : nullptr;
}

std::optional<jobs::Results> recorded_results(const QString& name) {
  const QByteArray json = contents(":/samples/results/" + QFileInfo(name).completeBaseName() + ".json");
  if (json.isEmpty()) return std::nullopt;
  auto results = jobs::read_results(json.toStdString());
  return results ? std::optional(*std::move(results)) : std::nullopt;
}

QStringList sample_shape_lists() {
  QStringList paths;
  for (const QFileInfo& file : QDir(":/samples/shapes").entryInfoList({"*.csv"})) paths << file.filePath();
  return paths;
}

}  // namespace tilewright::ui
