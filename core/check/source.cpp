#include "check/source.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "support/embedded.h"

namespace tilewright {

std::vector<EmbeddedFile> portable_files();

std::string check::checking_source() {
  const std::vector<EmbeddedFile> files = portable_files();
  std::string source;
  for (const std::string_view name :
       {"portable.h", "format.h", "function_rows.h", "hash.h", "rules.h", "kernels.cu"}) {
    std::istringstream lines{std::string(std::ranges::find(files, name, &EmbeddedFile::name)->text)};
    for (std::string line; std::getline(lines, line);) {
      const bool joins_files = line == "#pragma once" || line.starts_with("#include \"");
      if (!joins_files && !(line.empty() && source.ends_with("\n\n"))) source += line + '\n';
    }
  }
  return source;
}

}  // namespace tilewright
