// tilewright._core: errors, jobs, runners and settings.

#include <fmt/core.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "explore/routings.h"
#include "gpu/inventory.h"
#include "jobs/cards.h"
#include "jobs/jobs.h"
#include "language/text.h"
#include "python/bindings.h"
#include "runner/build.h"
#include "runner/settings.h"
#include "schedule/groups.h"
#include "support/file.h"
#include "support/version.h"

namespace tilewright::python {
namespace {

/// A message may quote part of a character.
nb::object lenient(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void raise_in_python(const Raised& raised) {
  const nb::object error =
      nb::module_::import_("tilewright.errors")
          .attr("error_for")(static_cast<int>(raised.failure.kind),
                             to_python(raised.failure.diagnostics, raised.file, raised.text));
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Raised& raised) {
    raise_in_python(raised);
  } catch (const Refusal& refusal) {
    raise_in_python({{FailureKind::Refused, refusal.diagnostics()}, "tilewright"});
  }
}

std::shared_ptr<const ProblemFile> read_problem(const std::string& given) {
  if (given.empty()) return nullptr;
  auto problem = std::make_shared<const ProblemFile>(
      given.find('\n') != std::string::npos ? ProblemFile{"problem", language::decode_text(given)}
                                            : must(find_problem(given)));
  must(check_problem(problem->text), problem->name, problem->text);
  return problem;
}

}  // namespace

void refuse(std::string message) { throw Refusal({}, std::move(message)); }

nb::list to_python(const Diagnostics& diagnostics, const std::string& file, const std::string& text) {
  const nb::object type = nb::module_::import_("tilewright.errors").attr("Diagnostic");
  nb::list list;
  for (const Diagnostic& each : diagnostics) {
    list.append(type(lenient(each.message), each.severity == Severity::Error ? "error" : "warning",
                     each.span.line, each.span.column,
                     lenient(text.empty() ? each.message : render(each, file, text))));
  }
  return list;
}

void Job::tell(const std::string& status) {
  const std::scoped_lock lock(mutex_);
  status_ = status;
}

std::string Job::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

Control Job::control() {
  return {source_.get_token(), [this](const std::string& stage) { tell(stage); }};
}

Axis axis_named(const std::string& name) {
  const std::optional<Axis> axis = parse_axis(name);
  if (!axis) refuse(fmt::format("there is no size '{}'; the sizes are b, m, n and k", name));
  return *axis;
}

explore::Shape Settings::shape() const {
  Overrides overrides{.knobs = knobs, .type = explore::data_type_named(dtype), .layout = layout};
  if (!overrides.type && !dtype.empty())
    refuse(fmt::format("dtype is '{}'; the types are {}", dtype, listed_types()));
  if (!layout.empty() && (layout.size() != 2 || layout.find_first_not_of("nt") != std::string::npos))
    refuse(fmt::format("layout is '{}'; it must be nn, nt, tn or tt", layout));
  for (const auto& [name, size] : sizes) overrides.sizes[axis_named(name)] = size;
  explore::Shape shape{.overrides = std::move(overrides), .problem = read_problem(problem)};
  if (routing.empty()) return shape;
  if (shape.problem && !has_groups(shape.problem->text)) refuse(kRoutingNeedsGroups);
  return explore::routed(std::move(shape), must(explore::find_routing(routing)));
}

CardSpec Settings::card_for(Runner& runner, const Target* own) const {
  const Target* target = arch.empty() ? own : must(choose_target({.arch = arch}, nullptr));
  if (!card.empty()) {
    CardSpec named = must(find_card(card));
    if (!arch.empty() && target != named.target)
      refuse(fmt::format("arch is {}, but the {} is {}", arch, named.name, named.target->name));
    return named;
  }
  gpu::Inventory inventory;
  if (const Result<std::string> record = cache_path("cards");
      runner.spec().name != "local" || gpu::has_driver())
    inventory = must(runner.spec().name == "local" && record ? jobs::remembered_devices(runner, *record)
                                                             : jobs::devices(runner));
  const gpu::Card* first = inventory.cards.empty() ? nullptr : inventory.cards.data();
  if (target == nullptr) target = must(choose_target({}, first));
  return gpu::spec_for(*target, first);
}

}  // namespace tilewright::python

// NOLINTNEXTLINE(performance-unnecessary-value-param,modernize-*): the macro's own code
NB_MODULE(_core, module) {
  using namespace tilewright;
  using namespace tilewright::python;
  using std::string;
  // Loaded kernels are kept until the process ends, since a CUDA graph may still launch them.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = string(version());

  nb::class_<Job>(module, "Job")
      .def(nb::init<>())
      .def("stop", &Job::stop, Unlocked())
      .def("status", &Job::status);
  nb::class_<Runner>(module, "Runner")
      .def("__init__", [](Runner* self, const string& name, const string& worker) {
        new (self) Runner(name == "local" ? RunnerSpec{.program = worker} : must(find_runner(name)));
      });
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<std::map<string, std::int64_t>, std::map<string, string>, string, string, string, string,
                    string, string>());
  bind_schedules(module);
  bind_tuning(module);
  bind_launching(module);
}
