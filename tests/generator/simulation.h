#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schedule/schedule.h"
#include "target/target.h"

namespace tilewright::generator {

/// Starts the description of a Failure whose kind is Refused.
inline constexpr std::string_view kRefused = "refused: ";

std::string describe(const Failure& failure);

/// Takes a text to CUDA and through the simulator, with Infs among its inputs. Says what went wrong; nothing
/// if the kernel is right and some of its results were compared. `budget` is the simulator's.
std::string simulation_failure(std::string_view text, const Target& target = default_target(),
                               const Overrides& overrides = {}, std::int64_t budget = 150'000'000);

}  // namespace tilewright::generator
