#pragma once

// Multiply-adds of one SM in one cycle, from the tables of cards and of instructions.

#include "target/card.h"
#include "target/mma.h"

namespace tilewright::analyze {

/// Of the card's tensor cores on that type, with its fastest instruction.
double tensor_core_rate(const CardSpec& card, DataType type);

/// With this instruction.
double instruction_rate(const CardSpec& card, const MmaAtom& atom);

}  // namespace tilewright::analyze
