#pragma once

#include <QRectF>
#include <QString>
#include <vector>

#include "ir/workload.h"

class QPainter;

namespace tilewright::ui {

/// A tensor of an operand's formula that has one element for each block of the operand.
struct ScaleBlocks {
  QString name;
  bool of_lhs = false;
  std::int64_t across = 1;  ///< Rows of A or columns of B in a block.
  std::int64_t deep = 1;    ///< Along k.
};

/// For each operand that has any, the one with the smallest blocks.
std::vector<ScaleBlocks> scale_blocks_of(const Workload& workload);

/// "a_scale 1×128, b_scale 128×128", in the picture's rows by columns.
QString scale_blocks_text(const std::vector<ScaleBlocks>& scales);

/// Chequers the frame of an operand, which spans `across` rows or columns and `deep` of k. Blocks that would
/// be too small to see along one side merge into stripes.
void paint_scale_blocks(QPainter& painter, const QRectF& frame, const ScaleBlocks& scale, double across,
                        double deep);

}  // namespace tilewright::ui
