#include "ui/see/code_pane.h"

#include <set>

#include "ui/code/code_view.h"
#include "ui/common/diff.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/explain/badges.h"
#include "ui/model/session.h"

namespace tilewright::ui {

CodePane::CodePane(Session& session)
    : session_(session),
      cuda_(named("CUDA", new CodeView(Syntax::Cuda))),
      ptx_(named("PTX", new CodeView(Syntax::Assembly))),
      sass_(named("SASS", new CodeView(Syntax::Assembly))),
      staleness_(new Note("Kernel staleness")) {
  for (CodeView* view : {cuda_, ptx_, sass_}) addTab(view, view->objectName());
  add_heading_note(this, staleness_);

  connect(&session, &Session::switched, this, [this] { shown_.reset(); });
  connect(&session, &Session::built, this, [this] { show_build(); });
  connect(&session, &Session::compiled, this, [this] { show_assembly(); });
  connect(&session, &Session::analyzed, this, [this] { show_badges(); });
  connect(&session, &Session::pointed, this, [this] { show_focus(); });
  connect(this, &QTabWidget::currentChanged, this, [this] { show_focus(); });
  cuda_->on_pointed([this](int line) { point_at_cuda(line, cuda_); });
  for (CodeView* view : {ptx_, sass_}) {
    view->on_pointed([this, view](int line) {
      const Assembly* assembly = assembly_in(view);
      const bool known = assembly != nullptr && line < std::ssize(assembly->cuda_lines);
      point_at_cuda(known ? assembly->cuda_lines[line] : -1, view);
    });
  }
}

void CodePane::show_build() {
  const Document& document = session_.document();
  const BuildPtr before = std::exchange(shown_, document.good());
  const bool stale = document.is_stale(shown_);
  cuda_->set_stale(stale);
  staleness_->say(stale ? "stale: the last good kernel" : "", Note::Tone::Error);
  if (!shown_) {
    cuda_->show_message(
        document.latest() ? "No kernel yet: " + qt(document.latest()->diagnostics.front().message) : "");
  } else if (shown_ != before) {
    // The view starts at the kernel, below its helpers, and stays with it as they come and go.
    const int offset = before ? cuda_->firstVisibleLine() - before->cuda.first_kernel_line : 0;
    cuda_->show_text(qt(shown_->cuda.listing.text));
    cuda_->setFirstVisibleLine(std::max(0, shown_->cuda.first_kernel_line + offset));
    cuda_->set_marks(
        CodeView::Mark::Changed,
        before ? changed_lines(qt(before->cuda.listing.text), cuda_->text()) : std::vector<int>());
  }
  if (!before || !shown_) {
    for (CodeView* view : {ptx_, sass_}) view->show_message(shown_ ? "Compiling…" : "No kernel yet.");
  }
  show_badges();
  show_assembly();
}

void CodePane::show_badges() {
  if (shown_ && session_.analysis() != nullptr)
    cuda_->set_badges(badges_for(*session_.analysis(), shown_->cuda.listing));
}

void CodePane::show_assembly() {
  const Result<CompileReport>* compiled = session_.compilation();
  for (CodeView* view : {ptx_, sass_}) {
    view->set_stale(compiled == nullptr || shown_ != session_.document().latest());
    if (compiled == nullptr) continue;
    if (!*compiled) {
      view->show_message(qt(compiled->error().message()));
    } else if (view == sass_ && (*compiled)->sass.text.empty()) {
      view->show_message(qt((*compiled)->why_no_sass));
    } else {
      view->show_text(qt(assembly_in(view)->text));
    }
  }
}

const Assembly* CodePane::assembly_in(const CodeView* view) const {
  const Result<CompileReport>* compiled = session_.compilation();
  if (compiled == nullptr || !*compiled) return nullptr;
  return view == ptx_ ? &(*compiled)->ptx : &(*compiled)->sass;
}

void CodePane::point_at_cuda(int line, const CodeView* pane) {
  // The steps of a stale kernel are not those of the text.
  if (!shown_ || shown_ != session_.document().readable()) return;
  Focus focus = focus_on_code(shown_->cuda.listing, line);
  focus.cuda_line = line;
  session_.point_at(std::move(focus), pane);
}

void CodePane::show_focus() {
  const Focus& focus = session_.focus();
  const auto light = [&](CodeView* view, const std::vector<int>& lines) {
    view->set_marks(CodeView::Mark::Linked, lines);
    if (focus.pane != view) view->reveal(lines);
  };
  std::vector<int> lines;
  if (shown_ && shown_ == session_.document().readable()) lines = focus.lines_in(shown_->cuda.listing);
  const std::vector<int> exact = focus.cuda_line >= 0 ? std::vector{focus.cuda_line} : lines;
  light(cuda_, focus.pane == cuda_ && !lines.empty() ? lines : exact);

  const std::set<int> wanted(exact.begin(), exact.end());
  for (CodeView* view : {ptx_, sass_}) {
    lines.clear();
    const Assembly* assembly = assembly_in(view);
    for (int line = 0; assembly != nullptr && line < std::ssize(assembly->cuda_lines); ++line) {
      if (wanted.contains(assembly->cuda_lines[line])) lines.push_back(line);
    }
    light(view, lines);
  }
}

}  // namespace tilewright::ui
