#pragma once

#include "support/result.h"

namespace tilewright::ui {

class Runs;
class Session;

/// Keeps the tabs with their histories, and the plot, for the next start. Edits that were not saved are left
/// out. A newer Tilewright's file is not replaced.
Result<void> save_workspace(const Session& session, const Runs& runs);

/// Brings those back; the curves are hidden unless `plotted`. It gives whether there was a tab to open, and
/// fails if the file is damaged or newer.
Result<bool> restore_workspace(Session& session, Runs& runs, bool plotted);

}  // namespace tilewright::ui
