#include "language/text.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

namespace tilewright::language {
namespace {

using namespace std::string_view_literals;

constexpr wchar_t kReplacement = 0xFFFD;

constexpr bool is_continuation(char byte) { return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80; }

struct Encoding {
  std::string_view start;  ///< A dot stands for any byte.
  const char* name;
  std::size_t unit;
};

/// A schedule starts with an ASCII character, so without a byte order mark a zero byte gives UTF-16 away.
constexpr std::array<Encoding, 7> kEncodings{{{"\xFF\xFE\0\0"sv, "UTF-32LE", 4},
                                              {"\0\0\xFE\xFF"sv, "UTF-32BE", 4},
                                              {"\xFF\xFE", "UTF-16LE", 2},
                                              {".\0"sv, "UTF-16LE", 2},
                                              {"\xFE\xFF", "UTF-16BE", 2},
                                              {"\0."sv, "UTF-16BE", 2},
                                              {"", "UTF-8", 1}}};

/// iconv over the whole of `bytes`. A byte that is no UTF-8 is Latin-1, which shares Unicode's numbers.
template <typename String>
String convert(std::string_view bytes, const char* from, std::size_t unit, const char* to) {
  iconv_t opened = ::iconv_open(to, from);
  ensure(reinterpret_cast<std::intptr_t>(opened) != -1, "the C library lacks a Unicode converter");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);
  String text(bytes.size(), 0);
  char* in = const_cast<char*>(bytes.data());  // NOLINT(*-const-cast): iconv only reads it.
  std::size_t unread = bytes.size() - (bytes.size() % unit);
  std::size_t done = 0;
  while (unread > 0) {
    char* out = reinterpret_cast<char*>(text.data() + done);
    std::size_t room = (text.size() - done) * sizeof(text[0]);
    ::iconv(converter.get(), &in, &unread, &out, &room);
    done = text.size() - (room / sizeof(text[0]));
    if (unread == 0) break;
    text[done++] =
        static_cast<typename String::value_type>(unit == 1 ? static_cast<std::uint8_t>(*in) : kReplacement);
    in += unit;
    unread -= unit;
  }
  text.resize(done);
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const Encoding& encoding = *std::ranges::find_if(kEncodings, [&](const Encoding& each) {
    return std::ranges::equal(each.start, bytes.substr(0, each.start.size()),
                              [](char wanted, char byte) { return wanted == '.' || wanted == byte; });
  });
  auto text = convert<std::wstring>(bytes, encoding.name, encoding.unit, "WCHAR_T");
  text.erase(0, text.find_first_not_of(L'\uFEFF'));
  wchar_t* end = text.data();
  bool after_return = false;
  for (const wchar_t code : std::wstring_view(text)) {
    if (code != '\n' || !after_return) *end++ = code == '\r' ? L'\n' : code;
    if (code == 0 || code > 0x10FFFF) end[-1] = kReplacement;
    after_return = code == '\r';
  }
  const std::string_view clean(reinterpret_cast<const char*>(text.data()),
                               (end - text.data()) * sizeof(wchar_t));
  return convert<std::string>(clean, "WCHAR_T", sizeof(wchar_t), "UTF-8");
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::size_t offset_of(std::string_view text, int line, int column) {
  std::size_t at = 0;
  for (; line > 1; --line) {
    at = text.find('\n', at);
    if (at == std::string_view::npos) return text.size();
    ++at;
  }
  for (; column > 1 && at < text.size() && text[at] != '\n'; --column) {
    ++at;
    while (at < text.size() && is_continuation(text[at])) ++at;
  }
  return at;
}

std::string_view text_of(std::string_view text, const Span& span) {
  const std::string_view rest = text.substr(offset_of(text, span.line, span.column));
  return rest.substr(0, offset_of(rest, 1, span.length + 1));
}

}  // namespace tilewright::language
