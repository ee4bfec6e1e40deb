#pragma once

#include <string>

namespace tilewright::check {

/// portable/kernels.cu with all that it includes, as one text for NVRTC or nvcc. Trial::recipe,
/// Trial::formula, Trial::view and Trial::judgement give those kernels' arguments, which are plain data.
std::string checking_source();

}  // namespace tilewright::check
