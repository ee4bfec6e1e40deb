#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "support/diagnostic.h"

namespace tilewright::language {

inline constexpr std::size_t kLongestText = std::size_t{1} << 20;
/// No encoding takes more than eight bytes (CRLF in UTF-32) for one of the decoded text.
inline constexpr std::size_t kLongestFile = 8 * (kLongestText + 1);

/// A file's bytes as valid UTF-8 with LF line ends and no byte order mark. It reads UTF-8, UTF-16 and UTF-32,
/// and takes any other byte as Latin-1. Spans refer to this text; decoding it again changes nothing.
std::string decode_text(std::string_view bytes);

/// The lines of a decoded text, without their line ends.
std::vector<std::string_view> lines_of(std::string_view text);

/// The byte of a decoded text at that line and column, or the end of the line or text if there is none.
std::size_t offset_of(std::string_view text, int line, int column);

/// The part of a decoded text that a span covers.
std::string_view text_of(std::string_view text, const Span& span);

/// From the start of `first` to the end of `last`, which lie on one line.
constexpr Span cover(const Span& first, const Span& last) {
  return {first.line, first.column, last.column + last.length - first.column};
}

/// The empty span that follows `span`.
constexpr Span after(const Span& span) { return {span.line, span.column + span.length, 0}; }

}  // namespace tilewright::language
