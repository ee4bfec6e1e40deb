#include "ui/code/syntax.h"

#include <algorithm>
#include <cctype>

#include "numeric/types.h"

namespace tilewright::ui {
namespace {

constexpr std::string_view kScheduleWords =
    " version arch constant param let require tensor scalar compute size in if and or not dynamic multiple "
    "group by serves tuned strided ";
constexpr std::string_view kNestWords = " for in if else and or not let shared local global ";
constexpr std::string_view kCudaWords =
    " for while do if else return break continue const constexpr static inline extern namespace struct "
    "template typename using void bool char short int long unsigned float double auto asm volatile true "
    "false "
    "alignas sizeof reinterpret_cast static_cast pragma include __global__ __device__ __shared__ "
    "__forceinline__ __restrict__ __grid_constant__ ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

bool is_keyword(std::string_view word, Syntax syntax) {
  if (syntax == Syntax::Assembly) return word.front() == '.';
  const std::string spaced = " " + std::string(word) + " ";
  if (syntax == Syntax::Cuda) return kCudaWords.find(spaced) != std::string_view::npos;
  if (const std::optional<DataType> type = parse_type(word); type && name_of(*type) == word) return true;
  return (syntax == Syntax::Nest ? kNestWords : kScheduleWords).find(spaced) != std::string_view::npos;
}

/// The length of the comment or string at the start of `rest`, or 0.
std::size_t verbatim_length(std::string_view rest, Syntax syntax) {
  const auto line = [&] { return rest.substr(0, rest.find('\n')); };
  const auto through = [&](std::string_view closer) {
    const std::size_t end = line().find(closer, closer.size());
    return end == std::string_view::npos ? line().size() : end + closer.size();
  };
  if (rest.front() == '"') return through("\"");
  if (syntax == Syntax::Schedule || syntax == Syntax::Nest) return rest.front() == '#' ? line().size() : 0;
  if (rest.starts_with("//")) return line().size();
  return rest.starts_with("/*") ? through("*/") : 0;
}

}  // namespace

std::string colorize(std::string_view text, Syntax syntax) {
  const bool assembly = syntax == Syntax::Assembly;
  std::string styles;
  bool opcode_due = true;
  while (styles.size() < text.size()) {
    const std::string_view rest = text.substr(styles.size());
    const char first = rest.front();
    Token token = Token::Plain;
    std::size_t length = verbatim_length(rest, syntax);
    if (length > 0) {
      token = first == '"' ? Token::Number : Token::Comment;
    } else if (is_word(first) ||
               (assembly && std::string_view(".%@$").find(first) != std::string_view::npos)) {
      const bool dotted = assembly || is_digit(first);
      const auto continues = [&](char c) {
        return is_word(c) || (dotted && c == '.') || (first == '@' && c > ' ');
      };
      length = std::find_if_not(rest.begin() + 1, rest.end(), continues) - rest.begin();
      if (is_digit(first)) {
        token = Token::Number;
      } else if (is_keyword(rest.substr(0, length), syntax)) {
        token = Token::Keyword;
      } else if (assembly ? opcode_due && is_word(first) : rest.substr(length).starts_with('(')) {
        token = Token::Call;
      }
      opcode_due = first == '@';
    } else {
      length = 1;
      opcode_due = opcode_due || first == '\n';
    }
    styles.append(length, static_cast<char>(token));
  }
  return styles;
}

}  // namespace tilewright::ui
