// The window's files in each version of their formats; see tests/stored. In them, /FOLDER stands for the
// test's.

#include <QMenu>
#include <QSettings>
#include <QTabWidget>

#include "support/file.h"
#include "tests/ui/journeys/fixture.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace tilewright::ui {
namespace {

class Version1 : public WindowTest {
 protected:
  [[nodiscard]] QString stored(const std::string& name) const {
    return qt(read_file("tests/stored/v1/" + name, std::size_t{1} << 20).value())
        .replace("/FOLDER", folder.path());
  }
};

TEST_F(Version1, SettingsBringBackTabsThemeLayoutAndRecentFiles) {
  write("schedule.tw", stored("schedule.tw").toUtf8());
  const QSettings old(write("old.conf", stored("tilewright.conf").toUtf8()), QSettings::IniFormat);
  for (const QString& key : old.allKeys()) QSettings().setValue(key, old.value(key));
  user.reset();
  set_up_application();
  restart();

  EXPECT_EQ(user->text(), stored("schedule.tw"));
  EXPECT_TRUE(theme().dark);
  EXPECT_TRUE(user->find<QWidget>("History").isVisible());
  auto& recent = user->find<QMenu>("Recent");
  recent.popup({});
  EXPECT_EQ(recent.actions().at(0)->text(), path("schedule.tw"));
  recent.close();
}

TEST_F(Version1, ADraftIsRecovered) {
  write("schedule.tw", stored("schedule.tw").toUtf8());
  ASSERT_TRUE(make_folders(data_path("drafts").value()));
  ASSERT_TRUE(save_file(data_path("drafts/left.json").value(), stored("draft.json").toStdString()));
  restart();

  EXPECT_THAT(user->message(), AllOf(Holds("Recovered"), Holds("schedule.tw")));
  EXPECT_EQ(user->text(), stored("schedule.tw").replace("stages = 2", "stages = 3"));
  EXPECT_EQ(user->window.session().document().path(), path("schedule.tw"));
  EXPECT_TRUE(user->window.isWindowModified());
}

}  // namespace
}  // namespace tilewright::ui
