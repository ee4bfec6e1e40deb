// PyTorch's TunableOp files: `GemmTunableOp_BFloat16_TN,tn_6144_16_4096_ld_4096_4096_6144,...`, column-major.

#include <fmt/core.h>

#include <algorithm>

#include "explore/shapes/formats.h"

namespace tilewright::explore {
namespace {

constexpr std::string_view kMark = "TunableOp_";

Cells fields_of(std::string_view line) {
  const std::size_t separator = line.find_first_of(",;\t");
  return split_cells(line, separator == std::string_view::npos ? ',' : line[separator]).value_or(Cells(1));
}

/// Of A, B and D. A scaled product names all three: "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN".
std::vector<std::string> types_in(std::string_view operation) {
  std::vector<std::string> types;
  for (const std::string_view word : split_at(operation.substr(operation.find(kMark) + kMark.size()), '_')) {
    const bool continues = !types.empty() && types.back() == "Float8";
    (continues ? types.back() += '_' : types.emplace_back()) += word;
  }
  if (types.size() < 4) types.assign(3, std::string(types.front()));
  return types;
}

ForeignProduct product_of(const Cells& fields, const Lines& lines) {
  const std::string signature = lowercase(fields.size() > 1 ? fields[1] : "");
  const std::vector<std::string_view> parts = split_at(signature, '_');
  const auto refuse = [&] {
    lines.refuse(fmt::format("the problem is {}; it must be like 'tn_6144_16_4096'", quoted_cell(signature)));
  };
  const auto number = [&](std::size_t index) {
    const Result<std::int64_t> value = whole_number(index < parts.size() ? parts[index] : "");
    if (!value) refuse();
    return *value;
  };
  if (parts[0].size() != 2 || parts[0].find_first_not_of("nt") != std::string_view::npos) refuse();
  const std::string_view operation = fields[0];
  const std::vector<std::string> types = types_in(operation);
  const bool batched = operation.starts_with("GemmStridedBatched");
  if (batched && (parts.size() < 5 || parts[4] != "b")) {
    lines.refuse(fmt::format("the batched problem {} has no '_B_' with its batch", quoted_cell(signature)));
  }
  return {.sizes = {{batched ? number(5) : 1, number(1), number(2), number(3)}},
          .a_row_major = parts[0][0] == 't',
          .b_row_major = parts[0][1] == 't',
          .a_type = types[0],
          .b_type = types[1],
          .d_type = types[2]};
}

}  // namespace

bool is_tunable_op_line(std::string_view line) {
  if (line.starts_with("Validator") && fields_of(line)[0] == "Validator") return true;
  if (line.find(kMark) == std::string_view::npos) return false;
  const std::string operation = fields_of(line)[0];
  const std::size_t mark = operation.find(kMark);
  return mark != std::string::npos && is_word(operation.substr(0, mark));
}

ShapeList read_tunable_op(Lines& lines) {
  Collector collector;
  do {
    const Cells fields = fields_of(lines.text());
    const std::string& operation = fields[0];
    if (operation == "Validator" || operation.starts_with('#') || operation.starts_with("```") ||
        std::ranges::all_of(fields, &std::string::empty))
      continue;
    if (!is_tunable_op_line(lines.text())) {
      lines.refuse(fmt::format("{} is no TunableOp operator, such as 'GemmTunableOp_Half_TN'",
                               quoted_cell(operation)));
    }
    const std::string kind = operation.substr(0, operation.find(kMark));
    if (fields.size() > 1 && fields[1].find('*') != std::string::npos) {
      collector.note("left out a row with '*' in place of a size", lines.number());
    } else if (kind == "Gemm" || kind == "GemmAndBias" || kind == "GemmStridedBatched" ||
               kind == "ScaledGemm") {
      collector.add(product_of(fields, lines), lines.number());
    } else {
      collector.note(fmt::format("left out a {}, which Tilewright does not compute", quoted_cell(kind)),
                     lines.number());
    }
  } while (lines.advance());
  return collector.finish("TunableOp file");
}

}  // namespace tilewright::explore
