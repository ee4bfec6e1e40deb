#include "ui/see/scale_blocks.h"

#include <QPainter>
#include <QStringList>
#include <algorithm>
#include <cmath>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace tilewright::ui {

std::vector<ScaleBlocks> scale_blocks_of(const Workload& workload) {
  std::vector<ScaleBlocks> found;
  for (const int operand : {workload.product.lhs, workload.product.rhs}) {
    const bool is_lhs = operand == workload.product.lhs;
    std::vector<ScaleBlocks> own;
    for (const int index : workload.product.formula_of(operand).tensors()) {
      const Tensor& tensor = workload.tensors[index];
      const auto block = [&](Axis axis) {
        return tensor.has(axis) ? tensor.blocks[axis] : std::max<std::int64_t>(workload.sizes[axis].value, 1);
      };
      if (index != operand && !tensor.axes.empty())
        own.push_back({qt(tensor.name), is_lhs, block(is_lhs ? Axis::M : Axis::N), block(Axis::K)});
    }
    if (!own.empty())
      found.push_back(std::ranges::min(
          own, {}, [](const ScaleBlocks& scale) { return std::pair(scale.deep, scale.across); }));
  }
  return found;
}

QString scale_blocks_text(const std::vector<ScaleBlocks>& scales) {
  QStringList parts;
  for (const auto& [name, of_lhs, across, deep] : scales)
    parts << QString("%1 %2×%3").arg(name).arg(of_lhs ? across : deep).arg(of_lhs ? deep : across);
  return parts.join(", ");
}

void paint_scale_blocks(QPainter& painter, const QRectF& frame, const ScaleBlocks& scale, double across,
                        double deep) {
  constexpr double kLeastPitch = 3;
  const auto pitch = [](double length, double share) {
    return length * share >= kLeastPitch ? length * share : length;
  };
  const double along_k = static_cast<double>(scale.deep) / deep;
  const double along_other = static_cast<double>(scale.across) / across;
  const QSizeF cell(pitch(frame.width(), scale.of_lhs ? along_k : along_other),
                    pitch(frame.height(), scale.of_lhs ? along_other : along_k));
  const QColor hue = theme().series_color(2);
  painter.fillRect(frame, theme().tint(hue, 0.4));
  for (int row = 0; row * cell.height() < frame.height(); ++row) {
    for (int column = (row + 1) % 2; column * cell.width() < frame.width(); column += 2) {
      const QRectF block(frame.topLeft() + QPointF(column * cell.width(), row * cell.height()), cell);
      painter.fillRect(block & frame, theme().tint(hue, 0.14));
    }
  }
}

}  // namespace tilewright::ui
