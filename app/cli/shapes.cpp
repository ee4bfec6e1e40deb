#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

explore::ShapeList with_values(const Options& options) {
  explore::ShapeList list{.format = "CSV"};
  for (const auto& [name, count, overrides, problem, routing] : shapes_of(options)) {
    explore::ShapeRow row{
        .name = name, .type = overrides.type, .layout = overrides.layout, .count = count, .problem = problem};
    for (const Axis axis : kAxes) row.sizes[axis] = std::to_string(overrides.sizes[axis].value_or(1));
    list.rows.push_back(std::move(row));
  }
  return list;
}

Json row_json(const explore::ShapeRow& row) {
  Json object{{"name", row.name}};
  for (const Axis axis : kAxes) {
    const explore::SizeTerm size = explore::SizeTerm::parse(row.sizes[axis]).value_or(explore::SizeTerm{});
    object[std::string(name_of(axis))] = size.variable.empty() ? Json(size.factor) : Json(size.text());
  }
  object.update({{"dtype", row.type ? Json(name_of(*row.type)) : Json()},
                 {"layout", row.layout.empty() ? Json() : Json(row.layout)},
                 {"count", row.count},
                 {"problem", row.problem ? Json(row.problem->name) : Json()}});
  return object;
}

}  // namespace

int run_shapes(const Options& options) {
  Options printing = options;
  printing.only_prints_shapes = true;
  const explore::ShapeList list =
      options.sizes.empty() && options.samples == 0 ? read_list(printing) : with_values(printing);
  if (!options.output.empty()) must(save_file(options.output, explore::write_shape_list(list)));
  if (options.json) {
    Json object{{"ok", true}, {"format", list.format}, {"warnings", to_json(list.warnings)}};
    for (const explore::ShapeRow& row : list.rows) object["shapes"].push_back(row_json(row));
    print_json(object);
  } else if (options.output.empty()) {
    print(explore::write_shape_list(list));
  }
  return 0;
}

}  // namespace tilewright::cli
