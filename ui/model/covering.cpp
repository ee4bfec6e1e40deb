#include "ui/model/covering.h"

#include <QDir>
#include <algorithm>

#include "language/edit.h"
#include "language/syntax.h"
#include "support/file.h"
#include "ui/common/text.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

constexpr auto kCoveringTitle = "Covering";

}  // namespace

Covering::Covering(Session& session, Runs& runs) : session_(session), runs_(runs) {
  connect(&runs, &Runs::results_opened, this, &Covering::show_results);
}

bool Covering::running() const { return runs_.batch().busy() && runs_.batch().title() == kCoveringTitle; }

void Covering::start(const CoverOrder& order) {
  runs_.when_built([=, this] { launch(order); });
}

void Covering::launch(const CoverOrder& order) {
  const Document& document = session_.document();
  const BuildPtr built = document.latest();
  if (!built->workload)
    return session_.report("There is nothing to cover: " + qt(built->diagnostics.front().message));
  explore::Shape shape;
  for (const Axis axis : kAxes) shape.overrides.sizes[axis] = built->workload->sizes[axis].value;
  std::vector<jobs::TuneSource> sources;
  if (order.built_in || language::parse(built->text).steps.empty()) {
    shape.problem = std::make_shared<const ProblemFile>(ProblemFile{"", built->text});
  } else {
    sources.push_back({document.name().toStdString(), built->text});
  }
  const Machine& machine = session_.machine();
  const std::shared_ptr<Backend> backend = machine.card() != nullptr ? machine.backend() : nullptr;
  const gpu::Card card = backend ? *machine.card() : gpu::Card{};
  const gpu::Method method = machine.method();
  conditions_ = jobs::begin_results(machine.inventory(), machine.card_index(), method);
  provenance_ = backend ? "Measured live on " + qt(card.name)
                        : "The cost model's estimates for the " + qt(built->card.name);
  covers_.clear();

  const auto work = [=, this, partners = machine.partners(), library = &runs_.library(),
                     run = "Cover for " + session_.title_of(document)](const JobThread::Job& job,
                                                                       const Control& control) {
    const auto tell = [&](const std::string& news) { job.post([this, news] { session_.report(qt(news)); }); };
    const auto cards = backend ? backend->tune_machine(card, partners, {control.stop, tell})
                               : std::make_shared<jobs::TuneMachine>();
    const auto recorder = backend ? library->begin_run(run) : nullptr;
    const jobs::CoverOptions options{
        order.wanted,
        {.seconds = static_cast<double>(order.seconds),
         .card = built->card,
         .recorder = recorder.get(),
         .method = method,
         .stop = job.stop()},
        [&](const jobs::CoverProgress& now) {
          control.progress(now.stage);
          job.post([this, done = std::min(order.seconds, static_cast<int>(now.seconds))] {
            runs_.batch().set_done(done);
          });
        },
        [&](const jobs::Cover& draft) {
          job.post([this, draft] {
            covers_ = {draft};
            emit changed();
          });
        }};
    job.post([this, found = cards.and_then([&](const auto& ready) {
      return jobs::cover(*ready, sources, shape, options);
    })] { found ? conclude(*found) : session_.report(found.error()); });
  };
  runs_.batch().start(kCoveringTitle, order.seconds, work);
  emit changed();
}

void Covering::conclude(const jobs::Cover& cover) {
  covers_ = {cover};
  emit changed();
  QStringList news;
  if (cover.stopped) news << qt(cover.stopped->message());
  if (!cover.gaps.empty() && !cover.stopped)
    news << "No kernel serves " + qt(language::ranges_text(cover.gaps)) + ": " + qt(cover.why_gaps);
  if (!cover.faults.empty()) {
    news << count_text(std::ssize(cover.faults), "candidate") +
                " failed, which is a bug in Tilewright: " + qt(cover.faults.front().measurement.failure);
  }
  for (const std::string& warning : cover.warnings) news << "Warning: " + qt(warning);
  if (!news.isEmpty()) session_.report(news.join('\n'));
}

void Covering::show_results(const jobs::Results& results) {
  std::vector<jobs::Cover> found = jobs::covers_in(results);
  if (found.empty() || running()) return;
  covers_ = std::move(found);
  conditions_ = results;
  conditions_.rows.clear();
  provenance_ = QString("Recorded on %1, %2").arg(qt(results.card.name), qt(results.date).left(10));
  emit changed();
  emit opened();
}

void Covering::open_kernel(const jobs::Cover& cover, std::size_t kernel, std::int64_t size) {
  const QString text =
      qt(language::set_size(cover.kernels.at(kernel).text, name_of(cover.wanted.axis), size));
  session_.add({qt(jobs::cover_file_name(cover, kernel)), {}, text}, {});
}

void Covering::save(jobs::Cover cover, const QString& folder) {
  const Result<void> saved = jobs::save_cover(cover, folder.toStdString()).and_then([&] {
    if (cover.evidence == jobs::Evidence::Estimate) return Result<void>();
    jobs::Results results = conditions_;
    for (const jobs::CoverPoint& point : cover.points) results.rows.push_back(point.row);
    return save_file(QDir(folder).filePath("results.json").toStdString(), jobs::write_results(results));
  });
  saved ? session_.report("Saved " + count_text(std::ssize(cover.kernels), "kernel") + " in " + folder + ".")
        : session_.report(saved.error());
}

}  // namespace tilewright::ui
