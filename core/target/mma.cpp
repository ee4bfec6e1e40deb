#include "target/mma.h"

#include <algorithm>

namespace tilewright {
namespace {

constexpr MmaInstruction kMma{.name = "mma",
                              .threads = kWarpSize,
                              .rows = 16,
                              .most_columns = 8,
                              .least_sm = 80,
                              .most_sm = 999,
                              .needs = "sm_80 or later"};

constexpr MmaInstruction kWgmma{.name = "wgmma",
                                .threads = kWarpgroupSize,
                                .rows = 64,
                                .most_columns = 256,
                                .reads_shared = true,
                                .is_asynchronous = true,
                                .least_sm = 90,
                                .most_sm = 90,
                                .needs = "a Hopper GPU (sm_90a)"};

constexpr int kFp8SumBits = 13;

using enum DataType;

constexpr std::array kAtoms{
    MmaAtom{kMma, {TF32, TF32}, F32},
    MmaAtom{kMma, {F16, F16}, F32},
    MmaAtom{kMma, {BF16, BF16}, F32},
    MmaAtom{kMma, {E4M3, E5M2}, F32, kFp8SumBits},
    MmaAtom{kMma, {I8, I8}, I32},
    MmaAtom{kWgmma, {TF32, TF32}, F32},
    MmaAtom{kWgmma, {F16, F16}, F32, {}, true},
    MmaAtom{kWgmma, {BF16, BF16}, F32, {}, true},
    MmaAtom{kWgmma, {E4M3, E5M2}, F32, kFp8SumBits},
    MmaAtom{kWgmma, {I8, I8}, I32, {}, false, 16},
};

static_assert(std::ranges::all_of(kAtoms,
                                  [](const MmaAtom& atom) {
                                    const auto [a, b] = atom.operands;
                                    return bits_of(a) == bits_of(b) &&
                                           info(a).accumulator == atom.accumulator &&
                                           info(b).accumulator == atom.accumulator;
                                  }),
              "an instruction's operand types must have one size, and add up in its accumulator");

}  // namespace

std::span<const MmaAtom> all_atoms() { return kAtoms; }

const MmaAtom* find_atom(std::string_view name, DataType a, DataType b) {
  for (const MmaAtom& atom : kAtoms) {
    if (atom.name == name && atom.takes(a) && atom.takes(b)) return &atom;
  }
  return nullptr;
}

bool can_multiply(DataType a, DataType b) {
  if (a == b) return info(a).accumulator.has_value();
  return std::ranges::any_of(kAtoms, [&](const MmaAtom& atom) { return atom.takes(a) && atom.takes(b); });
}

}  // namespace tilewright
