#include <algorithm>

#include "language/edit.h"
#include "language/syntax.h"
#include "language/text.h"
#include "language/tokens.h"
#include "schedule/schedule.h"

namespace tilewright {
namespace {

void write_tensor(const language::TensorStatement& statement, const Tensor& tensor,
                  const Overrides& overrides, std::vector<language::Edit>& edits) {
  if (overrides.type && parse_type(statement.type.text) != tensor.type) {
    edits.push_back({statement.type.span, std::string(name_of(tensor.type))});
  }
  const auto written = [](const language::Name& name) { return std::string_view(name.text); };
  if (!std::ranges::equal(statement.axes, tensor.axes, {}, written,
                          [](Axis axis) { return name_of(axis); })) {
    std::string axes;
    for (const Axis axis : tensor.axes) axes.append(axes.empty() ? "" : ", ").append(name_of(axis));
    edits.push_back({language::cover(statement.axes.front().span, statement.axes.back().span), axes});
  }
  if (statement.row_stride && tensor.sample_row_stride &&
      (!overrides.layout.empty() || overrides.sizes[tensor.axes.back()])) {
    edits.push_back({statement.row_stride->span, std::to_string(*tensor.sample_row_stride)});
  }
}

/// `text` with that number in the place of each sm_count().
std::string with_sm_count(std::string_view text, int sm_count) {
  std::vector<language::Edit> edits;
  for (int number = 0; const std::string_view line : language::lines_of(text)) {
    const std::vector<language::Token> tokens = language::tokenize(line, ++number);
    for (std::size_t i = 0; i + 2 < tokens.size(); ++i) {
      if (tokens[i].text == "sm_count" && tokens[i + 1].text == "(" && tokens[i + 2].text == ")")
        edits.push_back({language::cover(tokens[i].span, tokens[i + 2].span), std::to_string(sm_count)});
    }
  }
  return language::apply_edits(text, std::move(edits));
}

}  // namespace

Result<std::string> write_overrides(std::string_view text, const Overrides& overrides) {
  return capture_failure([&] {
    Draft draft = read_draft(text, overrides);
    const auto is_known = [&](const auto& setting) {
      return std::ranges::count(draft.schedule.knobs, setting.first, &Knob::name) > 0;
    };
    if (!draft.declared || !std::ranges::all_of(overrides.knobs, is_known))
      throw Refusal(std::move(draft.errors));
    const Workload& workload = draft.schedule.workload;

    std::vector<language::Edit> edits;
    for (const Knob& knob : draft.schedule.knobs) {
      if (overrides.knobs.contains(knob.name)) edits.push_back({knob.value_span, knob.value});
    }
    for (const language::TensorStatement& statement : language::parse(text).tensors) {
      write_tensor(statement, *std::ranges::find(workload.tensors, statement.name.text, &Tensor::name),
                   overrides, edits);
    }
    std::string result = language::apply_edits(text, std::move(edits));
    for (const Axis axis : kAxes) {
      const bool declared = workload.sizes[axis].span.line > 0;
      if (!overrides.sizes[axis] || (axis == Axis::B && !workload.has_b() && !declared)) continue;
      result = language::set_size(result, name_of(axis), workload.sizes[axis].value);
    }
    for (const AppliedStep& step : draft.schedule.steps) {
      if (step.span.line == 0) result = language::append_statement(result, step.text);
    }
    return overrides.sm_count > 0 ? with_sm_count(result, overrides.sm_count) : result;
  });
}

}  // namespace tilewright
