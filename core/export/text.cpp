#include "export/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "language/text.h"
#include "support/embedded.h"

namespace tilewright {

std::vector<EmbeddedFile> export_text_files();

namespace exporting {
namespace {

/// The bytes of the first character if it is harmless in a comment, else 0.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= ' ' && lead != '\\' && lead != 0x7f && !text.starts_with("??")) ? 1 : 0;
  const std::size_t length = lead >= 0xf0 ? 4 : (lead >= 0xe0 ? 3 : 2);
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if ((next & 0xc0U) != 0x80) return 0;
    code = (code << 6) | (next & 0x3fU);
  }
  const char32_t least = length == 2 ? 0xa0 : (length == 3 ? 0x800 : 0x10000);
  const bool valid = code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !breaks_or_reorders ? length : 0;
}

}  // namespace

std::string fill(std::string_view file,
                 std::initializer_list<std::pair<std::string_view, std::string>> values) {
  const std::vector<EmbeddedFile> files = export_text_files();
  const auto found = std::ranges::find(files, file, &EmbeddedFile::name);
  ensure(found != files.end(), "a text of the export is not built in");
  std::string result;
  for (std::string_view rest = found->text; !rest.empty();) {
    const auto* value = std::ranges::find_if(values, [&](const auto& entry) {
      return rest[0] == '@' && rest.starts_with(fmt::format("@{}@", entry.first));
    });
    result += value == values.end() ? rest.substr(0, 1) : std::string_view(value->second);
    rest.remove_prefix(value == values.end() ? 1 : value->first.size() + 2);
  }
  return result;
}

std::string shared_text(std::string_view header) {
  const std::string text = fill(header);
  const std::size_t begin = text.find("{\n\n", text.find("\nnamespace ")) + 3;
  return text.substr(begin, text.rfind("}  // namespace") - begin);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string escape_for_comment(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string unescape_comment(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.starts_with("\\x") && text.size() >= 4 &&
                         std::from_chars(&text[2], &text[3] + 1, byte, 16).ptr == &text[3] + 1;
    result += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 4 : 1);
  }
  return result;
}

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    if (c == '\n') {
      result += "\\n";
    } else if (c == '"' || c == '\\') {
      result += {'\\', static_cast<char>(c)};
    } else if (c < ' ' || c >= 0x7f || (c == '?' && result.back() == '?')) {
      result += fmt::format("\\{:03o}", c);
    } else {
      result += static_cast<char>(c);
    }
  }
  return result + '"';
}

std::string with_margin(std::string_view margin, std::string_view text) {
  std::string result;
  for (const std::string_view line : lines_of(text)) result += fmt::format("{}{}\n", margin, line);
  return result;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  return language::lines_of(text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0)));
}

}  // namespace exporting
}  // namespace tilewright
