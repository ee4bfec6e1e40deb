#include "ui/model/starter.h"

#include <algorithm>
#include <array>

#include "language/edit.h"
#include "language/syntax.h"
#include "schedule/problem.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

constexpr std::int64_t kStarterBatch = 8;

constexpr std::array kFormulas{
    "A @ B",
    "A @ B + bias",
    "relu(A @ B + bias)",
    "gelu(A @ B + bias)",
    "silu(A @ B + bias)",
    "alpha * (A @ B) + beta * C",
    "silu(A @ B) * (A @ U)",
};

QString sized_problem(const Starter& starter) {
  std::string text = with_starter_sizes(starter.problem).toStdString();
  for (const Axis axis : kAxes) {
    if (language::parse(text).size_of(name_of(axis)) == nullptr) continue;
    if (axis != Axis::B || starter.sizes[axis] > 1)
      text = language::set_size(text, name_of(axis), starter.sizes[axis]);
    if (starter.dynamic[axis]) text = language::set_dynamic(text, name_of(axis), true);
  }
  return qt(text) + "\n";
}

}  // namespace

QStringList epilogue_names() { return {kFormulas.begin(), kFormulas.end()}; }

QString starter_text(const Starter& starter) {
  if (!starter.problem.isEmpty()) return sized_problem(starter);
  const bool batched = starter.sizes[Axis::B] > 1;
  const QString formula = kFormulas.at(starter.epilogue);
  const DataType operands = parse_type(starter.type.toStdString()).value();
  const QString result_type = qt(name_of(bits_of(operands) < 16 ? DataType::BF16 : stored_as(operands)));
  const auto tensor = [&](const char* name, const char* axes, const QString& type) {
    return QString("tensor %1[%2%3] %4").arg(name, batched ? "b, " : "", axes, type);
  };
  QStringList lines{"# Type steps below, or use the loop tree.", "",
                    tensor("A", starter.layout[0] == 'n' ? "m, k" : "k, m", starter.type),
                    tensor("B", starter.layout[1] == 'n' ? "k, n" : "n, k", starter.type),
                    tensor("C", "m, n", result_type)};
  if (formula.contains('U')) lines << tensor("U", starter.layout[1] == 'n' ? "k, n" : "n, k", starter.type);
  if (formula.contains("bias")) lines << "tensor bias[n] " + result_type;
  if (formula.contains("alpha")) lines << "scalar alpha = 1.0" << "scalar beta = 0.5";
  lines << "compute C = " + formula << "";
  for (const Axis axis : kAxes) {
    if (axis == Axis::B && !batched) continue;
    lines << QString("size %1 = %2").arg(qt(name_of(axis))).arg(starter.sizes[axis]) +
                 (starter.dynamic[axis] ? " dynamic" : "");
  }
  return lines.join('\n') + "\n\n";
}

QString with_starter_sizes(const QString& text) {
  std::string result = text.toStdString();
  const language::SyntaxTree tree = language::parse(result);
  if (!tree.steps.empty() || !check_problem(result)) return text;
  const bool batched = std::ranges::any_of(tree.tensors, [](const language::TensorStatement& tensor) {
    return !tensor.axes.empty() && tensor.axes[0].text == "b";
  });
  for (const Axis axis : kAxes) {
    if (tree.size_of(name_of(axis)) == nullptr && (axis != Axis::B || batched))
      result =
          language::set_size(result, name_of(axis), axis == Axis::B ? kStarterBatch : Starter().sizes[axis]);
  }
  return qt(result);
}

}  // namespace tilewright::ui
