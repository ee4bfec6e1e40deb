#pragma once

// A trace laid out in rows: the whole card, or one block.

#include <QString>
#include <QStringList>
#include <cstdint>
#include <vector>

#include "ui/model/traces.h"

namespace tilewright::ui {

/// A strip whose spans are in order and do not overlap.
struct Track {
  struct Item : trace::Interval {
    const trace::Bar* bar = nullptr;  ///< On the card, that of which it is a phase.
    bool shaded = false;              ///< Every second bar is, to tell it from its neighbours.
  };

  double top = 0;  ///< In rows. The blocks that an SM holds at once share its row.
  double height = 1;
  std::vector<Item> items;

  /// The index of the first item that ends after `time`.
  [[nodiscard]] std::size_t first_after(double time) const;
};

struct Level {
  struct Hit {
    const Track* track = nullptr;
    const Track::Item* item = nullptr;
  };

  Traced traced;
  const trace::Block* block = nullptr;  ///< Null for the card.
  QStringList rows;                     ///< Their names.
  std::vector<Track> tracks;            ///< Later ones lie over earlier ones.
  trace::Interval extent;
  double lasts_until = 0;   ///< Past the extent, if a block's lanes ran out of room before it ended.
  bool is_sampled = false;  ///< Only some of the card's blocks have bars.

  [[nodiscard]] QString title() const;
  /// The item nearest to `time`, if it is within `reach`, among the tracks between two rows.
  [[nodiscard]] Hit hit(double from_row, double to_row, double time, double reach) const;
  /// A fact a line.
  [[nodiscard]] QString describe(const Hit& hit) const;
};

Level card_level(const Traced& traced);
Level block_level(const Traced& traced, const trace::Block& block);

/// The detailed block on the SM nearest to `sm`, and of those the nearest in time; null if there is none.
const trace::Block* nearest_block(const trace::Trace& trace, double sm, double time);

}  // namespace tilewright::ui
