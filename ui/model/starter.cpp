#include "ui/model/starter.h"

#include <array>

#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

constexpr std::array kFormulas{
    "A @ B",
    "A @ B + bias",
    "relu(A @ B + bias)",
    "gelu(A @ B + bias)",
    "silu(A @ B + bias)",
    "alpha * (A @ B) + beta * C",
};

}  // namespace

QStringList epilogue_names() { return {kFormulas.begin(), kFormulas.end()}; }

QString starter_text(const Starter& starter) {
  const bool batched = starter.sizes[Axis::B] > 1;
  const QString formula = kFormulas.at(starter.epilogue);
  const DataType type = parse_type(starter.type.toStdString()).value();
  const QString result_type = qt(name_of(bits_of(type) < 16 ? DataType::BF16 : stored_as(type)));
  const auto tensor = [&](const char* name, const char* axes, const QString& type) {
    return QString("tensor %1[%2%3] %4").arg(name, batched ? "b, " : "", axes, type);
  };
  QStringList lines{"# Type steps below, or use the loop tree.", "",
                    tensor("A", starter.layout[0] == 'n' ? "m, k" : "k, m", starter.type),
                    tensor("B", starter.layout[1] == 'n' ? "k, n" : "n, k", starter.type),
                    tensor("C", "m, n", result_type)};
  if (formula.contains("bias")) lines << "tensor bias[n] " + result_type;
  if (formula.contains("alpha")) lines << "scalar alpha = 1.0" << "scalar beta = 0.5";
  lines << "compute C = " + formula << "";
  for (const Axis axis : kAxes) {
    if (axis == Axis::B && !batched) continue;
    lines << QString("size %1 = %2").arg(qt(name_of(axis))).arg(starter.sizes[axis]) +
                 (axis == Axis::M && starter.dynamic_m ? " dynamic" : "");
  }
  return lines.join('\n') + "\n\n";
}

}  // namespace tilewright::ui
