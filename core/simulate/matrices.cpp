// Instructions that the lanes of a warp carry out together. In their fragments, lane l holds a word of row l
// / 4 of an 8-row matrix: the (l % 4)th.

#include <algorithm>
#include <cstring>

#include "check/hash.h"
#include "simulate/cluster.h"
#include "simulate/descriptor.h"
#include "simulate/factors.h"

namespace tilewright::simulate {
namespace {

constexpr int kRowsOfAWarp = 16;
constexpr int kDeepest = Factors::kDeepest;
constexpr int kTransposedDepth = 16;  ///< Only 16-bit operands can be transposed.

// The simulator reads an instruction's types from its buffers, and takes nothing from the table of
// instructions.

int values_per_word(DataType type) { return elements_in(4, type); }

/// An f32 buffer is multiplied as tf32.
float value_of(DataType type, std::uint32_t word, int which) {
  if (type == DataType::F32) return std::bit_cast<float>(word & ~0x1fffU);
  return decode(format_of(type), word >> (bits_of(type) * which));
}

/// Calls `put(row, k, value)` for a fragment of 4 registers (16 rows) or 2 (8 rows).
template <typename Put>
void unpack(DataType type, std::span<const Words> registers, const Put& put) {
  const int per_word = values_per_word(type);
  const int stacked = static_cast<int>(registers.size()) / 2;
  for (int r = 0; r < std::ssize(registers); ++r) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int word = (r / stacked * 4) + (lane % 4);
      for (int which = 0; which < per_word; ++which) {
        put((r % stacked * 8) + (lane / 4), (word * per_word) + which,
            value_of(type, registers[r][lane], which));
      }
    }
  }
}

/// Adds the products of 16 rows of `a` and n of `b`, both indexed [k][row], to the accumulators.
template <typename A, typename B>
void multiply(const A& a, const B& b, const Place* places, int n, Words* accumulators) {
  const DataType type = places[2].buffer->element;
  const int depth = 8 * values_per_word(type);
  std::array rows{Factors(places[1].buffer->element, depth), Factors(places[1].buffer->element, depth)};
  for (int k = 0; k < depth; ++k) {
    for (int row = 0; row < kRowsOfAWarp; ++row)
      rows[row / Factors::kWidth].set(k, row % Factors::kWidth, a[k][row]);
  }
  for (int first = 0; first < n; first += Factors::kWidth) {
    Factors columns(type, depth);
    for (int k = 0; k < depth; ++k) {
      for (int column = 0; column < Factors::kWidth; ++column) columns.set(k, column, b[k][first + column]);
    }
    for (int row = 0; row < kRowsOfAWarp; ++row) {
      const auto word = [&](int column) -> std::uint32_t& {
        return accumulators[(first / 2) + (row / 8 * 2) + (column % 2)][(row % 8 * 4) + (column / 2)];
      };
      Factors::Sums sums;
      for (int column = 0; column < Factors::kWidth; ++column) sums[column] = word(column);
      columns.add_products(rows[row / Factors::kWidth], row % Factors::kWidth, sums);
      for (int column = 0; column < Factors::kWidth; ++column) word(column) = sums[column];
    }
  }
}

/// Calls `visit(row, column, lane, which)` for the 64 places of an 8×8 matrix in memory, with the lane and
/// the half of its register that go with each.
template <typename Visit>
void for_matrix_places(bool transposed, const Visit& visit) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int which = 0; which < 2; ++which) {
      const int across = (lane % 4 * 2) + which;
      visit(transposed ? across : lane / 4, transposed ? lane / 4 : across, lane, which);
    }
  }
}

std::uint32_t half_of(std::uint32_t word, int which) { return (word >> (16 * which)) & 0xffffU; }

DataType type_of(const Place& place) { return place.buffer->element; }

/// `places` are the accumulators and the two operands.
void check_types(const Place* places) {
  const DataType a = type_of(places[1]);
  const DataType b = type_of(places[2]);
  const bool both_fp8 = bits_of(a) == 8 && bits_of(b) == 8 && !is_integer(a) && !is_integer(b);
  ensure((a == b || both_fp8) && type_of(places[0]) == (is_integer(a) ? DataType::I32 : DataType::F32),
         "no tensor-core instruction has these types");
}

}  // namespace

void Cluster::execute_shuffle(Warp& warp, const Instruction& instruction) {
  converge(warp, "a shuffle", false);
  const int lane_mask = instruction.as<ir::ShuffleAdd>().lane_mask;
  Words values{};
  Words sums{};
  load(warp, instruction.place, warp.active, &values);
  for_lanes(warp.active, [&](int lane) {
    const int partner = lane ^ lane_mask;
    if (partner < 0 || partner >= kWarpSize || (warp.lanes & bit(partner)) == 0) {
      trap(FaultKind::Uninitialised, lane, "shuffles with lane {}, which its warp lacks", partner);
    }
    sums[lane] = is_integer(type_of(code_->places[instruction.place]))
                     ? values[lane] + values[partner]
                     : std::bit_cast<std::uint32_t>(std::bit_cast<float>(values[lane]) +
                                                    std::bit_cast<float>(values[partner]));
  });
  store(warp, instruction.place, warp.active, &sums);
  work_ += 100;
}

void Cluster::execute_load_matrix(Warp& warp, const Instruction& instruction) {
  const auto& statement = instruction.as<ir::LoadMatrix>();
  converge(warp, "ldmatrix", true);
  std::array<Words, 4> rows;
  load(warp, instruction.place + 1, first_lanes(8 * statement.matrices), rows.data());
  std::array<Words, 4> fragments{};
  for (int matrix = 0; matrix < statement.matrices; ++matrix) {
    for_matrix_places(statement.transposed, [&](int row, int column, int lane, int which) {
      fragments[matrix][lane] |= half_of(rows[column / 2][(8 * matrix) + row], column % 2) << (16 * which);
    });
  }
  warp.local.write(code_->places[instruction.place], 4, warp.integers, kAllLanes, fragments.data());
  warp.knowledge.synchronise_warp();
  work_ += 300;
}

void Cluster::execute_store_matrix(Warp& warp, const Instruction& instruction) {
  const auto& statement = instruction.as<ir::StoreMatrix>();
  converge(warp, "stmatrix", true);
  ensure(code_->places[instruction.place].element_bytes == 2, "stmatrix stores 16-bit values");
  const int matrices = static_cast<int>(statement.values.size()) / 2;
  Packet fragments;
  pack(warp, instruction, statement.values, fragments);
  std::array<Words, 4> rows{};
  for (int matrix = 0; matrix < matrices; ++matrix) {
    for_matrix_places(statement.transposed, [&](int row, int column, int lane, int which) {
      rows[column / 2][(8 * matrix) + row] |= half_of(fragments[matrix][lane], which) << (16 * (column % 2));
    });
  }
  store(warp, instruction.place, first_lanes(8 * matrices), rows.data());
  warp.knowledge.synchronise_warp();
  work_ += 600;
}

void Cluster::execute_mma(Warp& warp, const Instruction& instruction) {
  converge(warp, "mma", true);
  const Place* const places = &code_->places[instruction.place];
  check_types(places);
  std::array<Words, 4> registers;
  std::array<std::array<float, kRowsOfAWarp>, kDeepest> a;
  std::array<std::array<float, 8>, kDeepest> b;
  warp.local.read(places[1], 4, warp.integers, kAllLanes, registers.data());
  unpack(type_of(places[1]), registers, [&](int row, int k, float value) { a[k][row] = value; });
  warp.local.read(places[2], 4, warp.integers, kAllLanes, registers.data());
  unpack(type_of(places[2]), std::span(registers).first(2),
         [&](int row, int k, float value) { b[k][row] = value; });
  warp.local.read(places[0], 4, warp.integers, kAllLanes, registers.data());
  multiply(a, b, places, 8, registers.data());
  warp.local.write(places[0], 4, warp.integers, kAllLanes, registers.data());
  work_ += 1000;
}

/// Reads the warp's 16 rows of A, or all of B, from shared memory.
void Cluster::read_operand(Warp& warp, const Instruction& instruction, bool is_a, std::span<Column> columns) {
  const auto& wgmma = instruction.as<ir::Wgmma>();
  const int place_index = instruction.place + (is_a ? 1 : 2);
  const Place& place = code_->places[place_index];
  const std::uint64_t bits = is_a ? wgmma.a_bits : wgmma.b_bits;
  const bool transposed = is_a ? wgmma.a_transposed : wgmma.b_transposed;
  if (place.scope != ir::Scope::Shared || !warp.integers.common(place.index, kAllLanes) ||
      (bits & ~Descriptor::kKnownBits) != 0 || (transposed && place.element_bytes != 2)) {
    trap(FaultKind::Illegal, Trap::kWholeWarp,
         "describes {} to a wgmma wrongly: it needs one shared address, no reserved bits, and K-major tf32 "
         "and 8-bit operands",
         place.buffer->name);
  }
  const std::int64_t start = addresses(warp, place, bit(0))[0];
  const Descriptor descriptor(bits | static_cast<std::uint64_t>(start / 16));
  if (swizzled(descriptor.start, descriptor.swizzle_bytes) != descriptor.start) {
    trap(FaultKind::Misaligned, Trap::kWholeWarp,
         "gives a wgmma {}, which is not in the first row of its swizzle pattern", place.name_at(start));
  }
  warp.wgmma_history = check::mix(warp.wgmma_history + bits + start);

  const SharedMemory::Accessor reader{&warp.knowledge,
                                      warp.knowledge.access(Track::Wgmma, kAllLanes, place_index),
                                      SharedMemory::Path::AsyncProxy};
  const auto unit_at = [&](std::int64_t address) {
    if (address < place.base || address + 16 > place.base + (place.buffer->count * place.element_bytes)) {
      trap(FaultKind::OutOfBounds, Trap::kWholeWarp, "has a wgmma read {}, outside its {} elements",
           place.name_at(address), place.buffer->count);
    }
    read_shared(warp, warp.rank, address, 16, reader);
    std::array<std::uint32_t, 4> words{};
    std::memcpy(words.data(), blocks_[warp.rank].shared.at(address), sizeof words);
    return words;
  };
  const int first_row = is_a ? in_block(warp.number) % 4 * kRowsOfAWarp : 0;
  const int rows = is_a ? kRowsOfAWarp : wgmma.n;
  const int shift = std::countr_zero(static_cast<unsigned>(values_per_word(type_of(place))));
  const int per_unit = 4 << shift;
  for (int unit = 0; unit < 2 * rows; ++unit) {
    // A unit holds half the depth of one row, or one k of eight rows.
    const int row = transposed ? unit / kTransposedDepth * 8 : unit / 2;
    const int k = transposed ? unit % kTransposedDepth : unit % 2 * per_unit;
    const auto words = unit_at(transposed ? descriptor.mn_major((first_row + row) / 8, k)
                                          : descriptor.k_major(first_row + row, unit % 2));
    for (int i = 0; i < per_unit; ++i) {
      (transposed ? columns[k][row + i] : columns[k + i][row]) =
          value_of(type_of(place), words[i >> shift], i & ((1 << shift) - 1));
    }
  }
}

void Cluster::execute_wgmma(Warp& warp, const Instruction& instruction) {
  const auto& wgmma = instruction.as<ir::Wgmma>();
  const Place* const places = &code_->places[instruction.place];
  check_types(places);
  converge(warp, "a wgmma", true);
  if (((in_block(warp.number) / 4) + 1) * kWarpgroupSize > kernel_->threads()) {
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp, "issues a wgmma, but is in no whole warpgroup");
  }
  const Time time = warp.knowledge.access(Track::Wgmma, kAllLanes, instruction.place).time;
  std::array<Column, kDeepest> a;
  std::array<Column, kDeepest> b;
  if (const Place& place = places[1]; place.scope == ir::Scope::Local) {
    unpack(type_of(place), {warp.local.lend(place, warp.integers, time), 4},
           [&](int row, int k, float value) { a[k][row] = value; });
  } else {
    read_operand(warp, instruction, true, a);
  }
  read_operand(warp, instruction, false, b);
  const Mask accumulating = instruction.a == kAbsent ? kAllLanes : warp.integers.truth(instruction.a);
  if (accumulating != 0 && accumulating != kAllLanes)
    trap(FaultKind::Illegal, Trap::kWholeWarp, "has lanes that differ on whether a wgmma accumulates");
  Words* const accumulators = warp.local.lend(places[0], warp.integers, time, accumulating == 0);
  if (accumulating == 0) std::fill_n(accumulators, wgmma.n / 2, Words{});
  multiply(a, b, places, wgmma.n, accumulators);
  work_ += 1000 + (std::int64_t{250} * wgmma.n);  // with the reference's share, which is as much again
}

}  // namespace tilewright::simulate
