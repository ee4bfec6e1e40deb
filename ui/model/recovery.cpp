#include "ui/model/recovery.h"

#include <QDir>
#include <QJsonDocument>
#include <QJsonObject>
#include <QUuid>

#include "support/file.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

constexpr int kDraftVersion = 1;
constexpr std::size_t kLargestDraft = std::size_t{64} << 20;

QString drafts_folder() { return qt(data_path("drafts").value_or("")); }

/// The lock of a process that has died is free, however young; that of a live one never is.
bool acquire(QLockFile& lock) {
  lock.setStaleLockTime(0);
  return lock.isLocked() || lock.tryLock(0);
}

}  // namespace

RecoveryFile::RecoveryFile()
    : path_(drafts_folder() + "/" + QUuid::createUuid().toString(QUuid::Id128) + ".json"),
      lock_(path_ + ".lock") {}

Result<void> RecoveryFile::keep(const TextFile& draft, const QString& saved) {
  if (auto made = data_path("drafts").and_then(make_folders); !made) return made;
  if (!acquire(lock_)) return fail(FailureKind::Refused, "cannot write in " + drafts_folder().toStdString());
  const QJsonObject object{{"version", kDraftVersion},
                           {"name", draft.name},
                           {"path", draft.path},
                           {"text", draft.text},
                           {"saved", saved}};
  return save_file(path_.toStdString(), QJsonDocument(object).toJson().toStdString());
}

void RecoveryFile::discard() {
  if (!lock_.isLocked()) return;
  QFile::remove(path_);
  lock_.unlock();
}

QStringList recover_drafts(const std::function<bool(const TextFile& draft, const QString& saved)>& adopt) {
  QStringList problems;
  if (drafts_folder().isEmpty()) return problems;
  for (const QFileInfo& file : QDir(drafts_folder()).entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
    QLockFile lock(file.filePath() + ".lock");
    if (!acquire(lock)) continue;
    const std::string json = read_file(file.filePath().toStdString(), kLargestDraft).value_or("");
    const QJsonObject object = QJsonDocument::fromJson(QByteArray::fromStdString(json)).object();
    if (object["version"].toInt() > kDraftVersion) {
      problems << file.filePath() + " holds unsaved text from a newer Tilewright";
    } else if (!object["text"].isString()) {
      problems << file.filePath() + " should hold unsaved text, but is damaged";
    } else if (adopt({object["name"].toString(), object["path"].toString(), object["text"].toString()},
                     object["saved"].toString())) {
      QFile::remove(file.filePath());
    }
  }
  return problems;
}

}  // namespace tilewright::ui
