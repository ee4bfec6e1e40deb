#pragma once

// Which traces belong to a schedule, and how far each may be taken for the kernel on screen.

#include <QString>
#include <memory>
#include <optional>
#include <vector>

#include "trace/trace.h"
#include "ui/model/build.h"

namespace tilewright::ui {

class Document;
class Session;

struct Traced {
  std::shared_ptr<const trace::Trace> trace;
  bool is_live = false;  ///< Made by this window, not read from a file or shipped with a sample.
  QString name;          ///< "v3", "09_wgmma_and_tma"
  int version = 0;       ///< The number of the Version that it belongs to, or 0.

  bool operator==(const Traced&) const = default;
  [[nodiscard]] bool recorded() const { return !is_live; }
  /// "recorded on NVIDIA H100, 2026-03-01"
  [[nodiscard]] QString provenance() const;
  /// Whether `text` is its schedule, but for comments, spacing and `arch`.
  [[nodiscard]] bool has_statements_of(const std::string& text) const;
  /// Whether it is of that kernel: the same statements, for the same architecture.
  [[nodiscard]] bool is_of(const Build& built) const;
  /// Whether it was also made on the card that the kernel is for.
  [[nodiscard]] bool is_on_card_of(const Build& built) const;
};

/// That of the text as it stands; else that of the newest version with one; else the sample's recording.
std::optional<Traced> latest_trace(Document& document);

/// What may share a time axis with `shown`: the pinned versions of all tabs, the current tab's newest first,
/// and then the lesson before. All were traced on its card.
std::vector<Traced> rivals_of(const Traced& shown, const Session& session);

/// A trace's origin as `built` knows it. Another release may have numbered the operations otherwise: then
/// only the steps are left.
ir::Origin origin_in(const Build& built, ir::Origin origin);

/// Whether two texts differ only in comments, spacing and `arch`, on a card with that many SMs.
bool same_statements(const std::string& one, const std::string& other, int sm_count);

}  // namespace tilewright::ui
