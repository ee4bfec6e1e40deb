#pragma once

// Small edits of a schedule's text that keep its comments and layout. Each takes a text and returns the
// edited one, decoded; where the text lacks what an edit is aimed at, it comes back unchanged. Lines count
// from 1. To set several knobs, sizes, the type and the layout at once, see write_overrides in
// schedule/schedule.h.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "language/ranges.h"
#include "support/diagnostic.h"

namespace tilewright::language {

struct Edit {
  Span span;
  std::string replacement;
};

/// The spans refer to `text` and do not overlap. Insertions at one place keep their order.
std::string apply_edits(std::string_view text, std::vector<Edit> edits);

std::string apply_fix(std::string_view text, const Fix& fix);

std::string set_knob(std::string_view text, std::string_view name, std::string_view value);

/// Adds the `size` statement if there is none.
std::string set_size(std::string_view text, std::string_view axis, std::int64_t value);

/// Adds `dynamic` to a size, or takes it away with its promises.
std::string set_dynamic(std::string_view text, std::string_view axis, bool dynamic);

/// Lists the sizes that a dynamic size was tuned for. With none, it takes the list away.
std::string set_tuned_sizes(std::string_view text, std::string_view axis,
                            const std::vector<std::int64_t>& sizes);

/// Sets the ranges that a dynamic size serves. With none, it takes `serves` away.
std::string set_served_ranges(std::string_view text, std::string_view axis, const std::vector<Range>& ranges);

/// Sets the `max` of a dynamic size, or takes it away.
std::string set_size_max(std::string_view text, std::string_view axis, std::optional<std::int64_t> max);

/// Sets the `arch` statement, or adds it at the end, where it moves no line.
std::string set_arch(std::string_view text, std::string_view arch);

std::string set_tensor_type(std::string_view text, std::string_view tensor, std::string_view type);

/// `axes` has a letter for each: "bkm".
std::string set_tensor_axes(std::string_view text, std::string_view tensor, std::string_view axes);

/// Replaces the value of an argument of the step on `line`. `position` counts all its arguments from 0.
std::string set_argument(std::string_view text, int line, int position, std::string_view value);

/// Sets or adds `name=value` in the step on `line`. An empty value removes the option.
std::string set_option(std::string_view text, int line, std::string_view name, std::string_view value);

/// Makes `statement` the line after `line`; 0 puts it first.
std::string insert_statement(std::string_view text, int line, std::string_view statement);

/// Puts `statement` after the last line that holds one.
std::string append_statement(std::string_view text, std::string_view statement);

/// Keeps the line's indentation and comment.
std::string replace_statement(std::string_view text, int line, std::string_view statement);

/// Removes the line, but for its comment.
std::string remove_statement(std::string_view text, int line);

/// The whole number at or just before that column, if a knob could take its place.
std::optional<Span> number_at(std::string_view text, int line, int column);

/// Declares the knob `name` with the value of the number at that place, and writes it there. `choices` is
/// what follows `in`: "64, 128", "2..7" or nothing.
std::string make_knob(std::string_view text, int line, int column, std::string_view name,
                      std::string_view choices = {});

/// `wanted`, with a number after it if the text already uses that name.
std::string unused_name(std::string_view text, std::string_view wanted);

}  // namespace tilewright::language
