#pragma once

// What the parts of the generator share: its decisions, and the schedule so far.

#include <fmt/core.h>

#include <array>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "generator/random_schedule.h"
#include "schedule/schedule.h"

namespace tilewright::generator {

class Dice {
 public:
  explicit Dice(std::vector<std::uint16_t> decisions) : decisions_(std::move(decisions)) {}

  int below(std::size_t count) {
    return next_ < decisions_.size() ? static_cast<int>(decisions_[next_++] % count) : 0;
  }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool chance(int percent) { return below(100) >= 100 - percent; }

  template <typename T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }
  template <typename T>
  T pick(const std::vector<T>& values) {
    return values[below(values.size())];
  }
  template <typename T>
  void shuffle(std::vector<T>& values) {
    for (std::size_t i = 0; i + 1 < values.size(); ++i)
      std::swap(values[i], values[i + below(values.size() - i)]);
  }

 private:
  std::vector<std::uint16_t> decisions_;
  std::size_t next_ = 0;
};

enum class Compute : std::uint8_t { Threads, Mma, Wgmma };

/// A loop that is left in the nest.
struct LiveLoop : Loop {
  std::int64_t count = 1;  ///< Its extent at the sample sizes.
  bool constant = true;
  bool in_instruction = false;

  [[nodiscard]] bool serial() const { return binding == Binding::Serial; }
  [[nodiscard]] bool across_blocks() const { return is_block(binding) || binding == Binding::Cluster; }
  [[nodiscard]] bool across_threads() const {
    return is_thread(binding) || binding == Binding::Warp || binding == Binding::Warpgroup;
  }
};

using Loops = std::vector<LiveLoop>;

struct Sketch {
  Dice dice;
  const Target& target;
  Compute compute = Compute::Threads;
  DataType type = DataType::F32;  ///< In which the operands meet.
  bool quantised = false;         ///< They may have formulas, and be stored in narrower types.
  bool grouped = false;
  bool large = false;
  std::string text;
  /// Whether the rows of an instruction come from n.
  bool swapped = false;
  std::int64_t shared_bytes = 0;  ///< At most, of what has been staged so far.
  int names = 0;
  int twinned = kNoTensor;  ///< A or B, if a second product has U in its place.
  int results = 1;
  bool packs = false;  ///< It has pack_constants(), and most of its inputs are constant.

  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    text += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  /// " constant", or nothing.
  [[nodiscard]] const char* promise() { return packs && dice.chance(70) ? " constant" : ""; }

  [[nodiscard]] int products() const { return twinned == kNoTensor ? 1 : 2; }
  /// The tiles that one cache of A or B takes.
  [[nodiscard]] int tiles_of(int operand) const { return operand == twinned ? 2 : 1; }

  /// The text so far, read by the real front end.
  [[nodiscard]] Schedule read() const;
  /// Outermost first.
  [[nodiscard]] Loops loops() const;
  [[nodiscard]] bool tensorized() const { return compute != Compute::Threads; }
  /// The instruction; there must be one.
  [[nodiscard]] const MmaAtom& atom() const {
    const DataType taken = type == DataType::TF32X3 ? DataType::TF32 : type;
    return *find_atom(compute == Compute::Mma ? "mma" : "wgmma", taken, taken);
  }
  /// Whether it may take a second set of accumulators.
  [[nodiscard]] bool may_promote() const { return atom().sum_bits || quantised || type == DataType::TF32X3; }
  /// At most, of an operand's element once it is converted.
  [[nodiscard]] int operand_bytes() const {
    if (type == DataType::TF32X3 && tensorized()) return 2 * bytes_of(type);
    return quantised && !tensorized() ? 4 : bytes_of(type);
  }
  [[nodiscard]] bool may_convert() const { return quantised || type == DataType::TF32X3; }
  /// The threads that run one product together.
  [[nodiscard]] int lanes() const;
  [[nodiscard]] std::int64_t threads() const;
  void write_order(const std::vector<std::string>& names_in_order);
  /// Of the loops mi, ni and ki.
  void write_tensorize();
};

/// A type for A that the target has, and that suits the way of multiplying.
DataType draw_operand_type(Sketch& sketch);

/// Of A and B, given the type that B has unless it is quantised.
std::array<DataType, 2> draw_stored_types(Sketch& sketch, DataType partner);
/// Of U, given that of the operand whose twin it is.
DataType draw_twin_type(Sketch& sketch, DataType model);
/// The formula of A, B or U. It declares the tensors that this needs.
std::string draw_operand(Sketch& sketch, const std::string& name, DataType stored, bool batched);
/// The tensors, the formula, and sizes of up to `reach`.
void declare_problem(Sketch& sketch, Sizes reach, bool mostly_aligned);

/// Any splits, fuses, order and bindings, with caches at any loop.
void write_free_schedule(Sketch& sketch);

/// The usual hierarchy of block, warp and instruction tiles, which TMA and deep pipelines can serve.
void write_tiled_schedule(Sketch& sketch);

/// An upper bound on the elements, along `axes`, of a tile at the loop in `place` (-1: outside all), for a
/// block or for one thread; 0 if it has a run-time extent.
std::int64_t tile_elements(const Loops& loops, int place, const std::vector<Axis>& axes, bool for_block);

/// Where the accumulators stand, as a place for tile_elements.
int accumulator_place(const Loops& loops);

/// Options of a cache_read that any copy by threads may have, each after a comma.
std::string copy_options(Sketch& sketch, int tensor);

/// Perhaps reorders, pads or swizzles a shared cache. It may then take twice its room.
void lay_out(Sketch& sketch, const std::string& cache, int tensor);

/// Perhaps a cache_write by plain stores.
void write_output(Sketch& sketch);

/// Perhaps rfactor's choice of method, unrolling, and the steps about the launch.
void write_extras(Sketch& sketch);

}  // namespace tilewright::generator
