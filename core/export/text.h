#pragma once

// Turns text into parts of a generated file. Whatever a user wrote goes through one of the quoting functions.

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilewright::exporting {

/// A file of export/text/, with each @KEY@ replaced. Values are not searched for keys.
std::string fill(std::string_view file,
                 std::initializer_list<std::pair<std::string_view, std::string>> values = {});

/// What stands inside the one namespace of a header that the worker and exported files share.
std::string shared_text(std::string_view header);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Text that cannot end a `//` comment, continue it on the next line, or change how the line is displayed.
std::string escape_for_comment(std::string_view text);

/// The inverse of escape_for_comment.
std::string unescape_comment(std::string_view text);

/// A string literal that means the same bytes in C++ and, after a `b`, in Python.
std::string string_literal(std::string_view text);

/// `margin` before each line.
std::string with_margin(std::string_view margin, std::string_view text);

/// A last line end starts no further line.
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace tilewright::exporting
