// Calls of finished kernels, and the arrays that they take.

#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "export/signature.h"
#include "launch/launcher.h"
#include "python/bindings.h"
#include "schedule/problem.h"

namespace tilewright::python {
namespace {

using launch::Launcher;
using launch::PlannedCall;
using Pointers = std::vector<std::uint64_t>;

std::unique_ptr<Launcher> open_launcher(Runner& runner, const std::vector<std::string>& schedules) {
  const bool all_name_theirs = std::ranges::all_of(
      schedules, [](const std::string& text) { return declared_target(text) != nullptr; });
  return must(Launcher::open(
      schedules, all_name_theirs ? typical_card(default_target()) : Settings().card_for(runner, nullptr)));
}

nb::list tensors_of(const Launcher& launcher) {
  nb::list tensors;
  for (const Tensor& tensor : launcher.workload().tensors) {
    std::string axes;
    nb::list blocks;
    for (const Axis axis : tensor.axes) {
      axes += name_of(axis);
      blocks.append(tensor.blocks[axis]);
    }
    tensors.append(nb::make_tuple(tensor.name, axes, nb::tuple(blocks), std::string(info(tensor.type).torch),
                                  tensor.strided, is_packed(tensor.type) ? 2 : 1));
  }
  return tensors;
}

/// Each one's place among the tensors, and whether its formula reads it.
nb::list results_of(const Launcher& launcher) {
  nb::list results;
  for (const auto& [tensor, formula] : launcher.workload().results())
    results.append(nb::make_tuple(tensor, formula.reads(tensor)));
  return results;
}

nb::list scalars_of(const Launcher& launcher) {
  nb::list names;
  for (const Scalar& scalar : launcher.workload().scalars) names.append(scalar.name);
  return names;
}

nb::dict fixed_sizes_of(const Launcher& launcher) {
  nb::dict sizes;
  for (const Axis axis : kAxes) {
    if (const auto size = launcher.fixed_sizes()[axis]) sizes[std::string(name_of(axis)).c_str()] = *size;
  }
  return sizes;
}

using Numbers = std::vector<std::int64_t>;

Sizes sizes_from(const Numbers& bmnk) { return {{bmnk.at(0), bmnk.at(1), bmnk.at(2), bmnk.at(3)}}; }

PlannedCall plan_for(Launcher& launcher, int device, const Numbers& bmnk, std::vector<Numbers> strides,
                     const std::vector<int>& alignments, const std::vector<int>& packed) {
  return must(launcher.plan(device, {sizes_from(bmnk), std::move(strides), {}}, alignments, packed));
}

std::optional<PackedTensor> copy_of(const Launcher& launcher, int tensor, const Numbers& bmnk,
                                    const Numbers& strides) {
  return launcher.packed_copy(
      {sizes_from(bmnk), std::vector(launcher.workload().tensors.size(), strides), {}}, tensor);
}

/// The same for two copies in which each element lies at the same place.
std::string form_of(const PackedTensor& copy) {
  const packing_rules::Layout& layout = copy.layout;
  return fmt::format("{} by {} rows of {}, in order {}", layout.extents[0], layout.extents[1], layout.pitch,
                     static_cast<int>(layout.order));
}

/// PyTorch's name.
std::string type_of(const nb::dlpack::dtype& type) {
  static const std::map<int, std::string> kWhole{
      {10, "float8_e4m3fn"}, {12, "float8_e5m2"}, {14, "float8_e8m0fnu"}};
  static const std::map<int, std::string> kStems{{0, "int"}, {1, "uint"}, {2, "float"}, {4, "bfloat"}};
  if (type.lanes == 1 && kWhole.contains(type.code)) return kWhole.at(type.code);
  if (type.lanes == 1 && kStems.contains(type.code)) return kStems.at(type.code) + std::to_string(type.bits);
  return fmt::format("DLPack's type {}", type.code);
}

/// Its address, shape, strides, type and device; then what keeps that memory alive.
nb::tuple describe_array(const nb::ndarray<nb::ro>& array) {
  nb::list shape;
  nb::list strides;
  for (std::size_t i = 0; i < array.ndim(); ++i) {
    shape.append(array.shape(i));
    strides.append(array.stride(i));
  }
  std::string device = fmt::format("DLPack's device {}", array.device_type());
  if (array.device_type() == nb::device::cpu::value) device = "cpu";
  if (array.device_type() == nb::device::cuda::value) device = fmt::format("cuda:{}", array.device_id());
  using Held = nb::ndarray<nb::ro>;
  const nb::capsule owner(new Held(array), [](void* held) noexcept { delete static_cast<Held*>(held); });
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(array.data()), nb::tuple(shape), nb::tuple(strides),
                        type_of(array.dtype()), device, owner);
}

}  // namespace

void bind_launching(nb::module_& module) {
  module.def("describe_array", &describe_array, nb::arg("array").noconvert());
  module.def("has_gpu", [] { return gpu::find_cards().has_value(); }, Unlocked());
  module.def("open_launcher", &open_launcher, Unlocked());
  nb::class_<Launcher>(module, "Launcher")
      .def("tensors", &tensors_of)
      .def("scalars", &scalars_of)
      .def("fixed_sizes", &fixed_sizes_of)
      .def("results", &results_of)
      .def("declarations", [](const Launcher& self) { return exporting::declarations_of(self.workload()); })
      .def(
          "prepare", [](Launcher& self, int device) { must(self.prepare(device)); }, Unlocked())
      .def("packed_copy", &copy_of)
      .def(
          "pack",
          [](Launcher& self, int device, const PackedTensor& copy, std::uint64_t declared,
             std::uint64_t packed,
             std::uint64_t stream) { must(self.pack(device, copy, declared, packed, stream)); },
          Unlocked())
      .def("plan", &plan_for, nb::keep_alive<0, 1>(), Unlocked());
  nb::class_<PackedTensor>(module, "PackedTensor")
      .def_ro("bytes", &PackedTensor::bytes)
      .def_prop_ro("form", &form_of);
  nb::class_<PlannedCall>(module, "PlannedCall")
      .def_prop_ro("workspace_bytes", &PlannedCall::workspace_bytes)
      .def_prop_ro("zeroed_bytes", &PlannedCall::zeroed_bytes)
      .def_prop_ro("is_last_resort", &PlannedCall::is_last_resort)
      // The interpreter's lock keeps a call's kernels together in a stream, so they may share a workspace.
      .def("enqueue",
           [](const PlannedCall& self, const Pointers& tensors, const std::vector<float>& scalars,
              std::uint64_t workspace, bool is_zeroed, std::uint64_t stream) {
             const Result<void> queued = self.enqueue({tensors, scalars, workspace, is_zeroed, stream});
             if (!queued) must(queued);
           })
      .def("capture_of", [](const PlannedCall& self,
                            std::uint64_t stream) { return must(self.kernels().capture_of(stream)); })
      .def(
          "wait_for",
          [](const PlannedCall& self, std::uint64_t stream) { must(self.kernels().wait_for(stream)); },
          Unlocked())
      .def(
          "simulate",
          [](const PlannedCall& self, Job& job, const Pointers& tensors, const std::vector<float>& scalars) {
            must(self.simulate({tensors, scalars}, job.control().stop));
          },
          Unlocked());
}

}  // namespace tilewright::python
