#pragma once

#include <string>

#include "explore/store.h"

namespace tilewright::explore {

/// Calls `field(column, value)` for each column that is a plain member. The store, and the reader of its
/// listings, share this list.
template <typename Stored, typename Field>
void for_each_field(Stored& result, const Field& field) {
  auto& measured = result.measurement;
  field("source", result.source);
  for (const Axis axis : kAxes) field(std::string(name_of(axis)), measured.sizes[axis]);
  field("dtype", measured.dtype);
  field("layout", measured.layout);
  field("products", measured.products);
  field("routing", measured.routing);
  field("knobs", measured.knobs);
  field("ok", measured.ok);
  field("failure", measured.failure);
  field("relative_error", measured.relative_error);
  field("us", measured.times.ours.median);
  field("us_p20", measured.times.ours.p20);
  field("us_p80", measured.times.ours.p80);
  field("samples", measured.times.ours.samples);
  field("device", measured.device);
  field("clock_mhz", measured.times.clock_mhz);
  field("throttle", measured.times.throttle);
  field("libraries", result.libraries);
  field("method", result.method);
  field("registers", measured.registers);
  field("spill_bytes", measured.spill_bytes);
  field("shared_bytes", measured.shared_bytes);
  field("kernel", result.kernel);
  field("search_seconds", result.search_seconds);
  field("tilewright_version", result.tilewright_version);
  field("date", result.date);
  field("schedule", result.schedule);
  field("run_id", result.run);
  field("name", result.name);
  field("count", result.count);
}

}  // namespace tilewright::explore
