#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/report.h"
#include "simulate/code.h"
#include "simulate/global_memory.h"
#include "simulate/integers.h"
#include "simulate/local_memory.h"
#include "simulate/ordering.h"
#include "simulate/pace.h"
#include "simulate/shared_memory.h"
#include "simulate/tensor_map.h"
#include "simulate/trap.h"

namespace tilewright::simulate {

/// One launch of a kernel.
struct LaunchState {
  const ir::Program* program = nullptr;
  const ir::Launch* launch = nullptr;
  const Code* code = nullptr;
  GlobalMemory* memory = nullptr;
  std::vector<std::optional<TensorMap>> maps;  ///< As Plan::tensor_maps; those that the kernel is given.
  std::vector<float> reals;                    ///< Code::reals, with the call's scalars.
  bool backwards = false;                      ///< Runs the last warp first.
  Pace* pace = nullptr;
};

/// Runs the clusters (or lone blocks) of a launch, one after another. Each warp runs until it must wait.
class Cluster {
 public:
  struct Outcome {
    std::optional<check::Fault> fault;
    bool finished = false;
  };

  explicit Cluster(LaunchState state);
  /// Gives up, unfinished, when work() passes `work_limit` or the pace says so.
  Outcome run(const Index3& first_block, std::int64_t work_limit);
  /// Done so far, as Options::budget counts.
  [[nodiscard]] std::int64_t work() const { return work_ + state_.memory->work() - memory_work_before_; }

 private:
  /// bar.sync's barriers, and the cluster's.
  struct Meeting {
    int expected = 0;  ///< Warps.
    std::vector<int> waiting;
    std::vector<std::pair<int, Time>> arrivals;  ///< Warp, and its Progress.
    std::vector<std::pair<int, Time>> previous;  ///< The arrivals of the time before.
    Clock clock;
  };

  /// An arrival from another block. Only a wait for its phase shows that it has landed.
  struct RemoteArrival {
    Time phase = 0;  ///< Mbarrier::phases once it has counted.
    int warp = 0;
    const Instruction* instruction = nullptr;
  };

  struct Mbarrier {
    std::optional<Stamp> initialised;
    bool init_fenced = false;
    bool known_to_cluster = false;
    int arrivals = 0;
    int pending = 0;
    std::int64_t bytes = 0;  ///< Expected and not yet come; negative when they come first.
    Time phases = 0;         ///< Completed.
    Time phases_at_init = 0;
    Stamp last_load{0};  ///< The last TMA load or st.async that signalled it.
    Clock arrived;
    Clock released;  ///< `arrived` when the last phase ended.
    /// Warps that have seen the last phase end, and their Progress.
    std::vector<std::pair<int, Time>> waited;
    std::optional<RemoteArrival> under_way;  ///< The latest.
  };

  struct Block {
    Index3 index{};
    SharedMemory shared;
    std::vector<Mbarrier> mbarriers;
    std::array<Meeting, 16> barriers;
    int spare_registers = 0;  ///< A lane's, summed over the warps that gave them up.
    bool awaited_predecessor = false;
  };

  struct Warp {
    enum class State : std::uint8_t { Ready, Meeting, Ended };

    int number = 0;  ///< In the cluster.
    int rank = 0;
    Mask lanes = 0;
    Integers integers;
    std::vector<Words> reals;
    LocalMemory local;
    Knowledge knowledge;

    State state = State::Ready;
    const Instruction* next = nullptr;  ///< While it waits, the instruction at which it does.
    Mask active = 0;
    std::vector<std::pair<Mask, Mask>> outer;  ///< The active lanes, and those left for an Else.
    int registers = 0;
    bool owes_cluster_wait = false;   ///< It has arrived at the cluster's barrier, and not yet waited.
    std::uint64_t wgmma_history = 0;  ///< A hash, which the warps of a warpgroup must agree on.
  };

  /// A value of up to 32 bytes in each lane.
  using Packet = std::array<Words, 4>;
  /// One k of a wgmma's operand, for all its rows.
  using Column = std::array<float, 256>;

  // cluster.cpp: scheduling, and the verdicts that concern a whole block.
  void reset(const Index3& first_block);
  std::optional<check::Fault> run_warps();
  [[nodiscard]] check::Fault describe(const Trap& trap, const Warp& warp) const;
  [[nodiscard]] check::Fault describe_standstill() const;
  std::optional<check::Fault> check_exit(int rank);
  [[nodiscard]] int in_block(int warp) const { return warp % warps_per_block_; }

  // execute.cpp
  /// Runs the warp for a while; false if it could not move.
  bool advance(Warp& warp);
  /// False if the warp must try the instruction again later.
  bool execute(Warp& warp, const Instruction& instruction);
  void check_promise(const Warp& warp, const Instruction& instruction) const;
  static void converge(Warp& warp, const char* what, bool needs_32_lanes);

  // access.cpp
  [[nodiscard]] Integers::Values addresses(const Warp& warp, const Place& place, Mask lanes) const;
  void load(Warp& warp, int place, Mask lanes, Words* out);
  void store(Warp& warp, int place, Mask lanes, const Words* in, Track track = Track::Plain);
  void read_shared(Warp& warp, int rank, std::int64_t address, int bytes,
                   const SharedMemory::Accessor& reader);
  void note_early_read(const Warp& warp, int place, std::int64_t address, int lane);
  [[nodiscard]] int checked_rank(std::int64_t rank, int lane) const;
  void check_predecessor(const Warp& warp, int lane) const;
  void check_hand_over(const Warp& warp, const GlobalBuffer& buffer, std::int64_t offset, int lane) const;
  void execute_load(Warp& warp, const Instruction& instruction);
  void pack(const Warp& warp, const Instruction& instruction, const std::vector<ir::Expr>& values,
            Packet& packet) const;
  void execute_copy(Warp& warp, const Instruction& instruction);
  void execute_async_store(Warp& warp, const Instruction& instruction);
  void execute_convert_pair(Warp& warp, const Instruction& instruction);
  void execute_time_stamp(Warp& warp, const Instruction& instruction);
  void execute_atomic(Warp& warp, const Instruction& instruction);

  // barriers.cpp
  bool execute_sync(Warp& warp, const Instruction& instruction);
  bool change_registers(Warp& warp, int count);
  void execute_barrier(Warp& warp, const Instruction& instruction);
  void meet_cluster(Warp& warp, bool wait);
  bool await_cluster(Warp& warp) const;
  bool arrive(Meeting& meeting, Warp& warp, bool wait);
  void adjourn(Meeting& meeting, const Warp& last);

  // mbarriers.cpp
  [[nodiscard]] int mbarrier_agent(int rank, const Mbarrier& barrier) const;
  Mbarrier& mbarrier(const Warp& warp, int rank, const Place& place, std::int64_t address, int lane);
  void init_mbarrier(Warp& warp, const Instruction& instruction);
  /// Has `write` put bytes into the shared memory of block `rank`, and counts them on an mbarrier there.
  void land(Warp& warp, int rank, const Place& signal, std::int64_t address, int lane, std::int64_t bytes,
            const std::function<void(const Stamp&)>& write);
  void arrive_at_mbarrier(Warp& warp, const Instruction& instruction);
  void tell(Mbarrier& barrier);
  void try_to_end_phase(int rank, Mbarrier& barrier, const Place& place, std::int64_t address, int lane);
  bool wait_for_mbarrier(Warp& warp, const Instruction& instruction);

  // tma.cpp
  template <typename Piece>
  void walk_box(const Warp& warp, const Instruction& instruction, const TensorMap& map, int lane,
                const Piece& piece);
  [[nodiscard]] const TensorMap& tensor_map(int index, std::size_t coordinates) const;
  void execute_tma_load(Warp& warp, const Instruction& instruction);
  void execute_tma_store(Warp& warp, const Instruction& instruction);

  // matrices.cpp
  void execute_shuffle(Warp& warp, const Instruction& instruction);
  void execute_load_matrix(Warp& warp, const Instruction& instruction);
  void execute_store_matrix(Warp& warp, const Instruction& instruction);
  void execute_mma(Warp& warp, const Instruction& instruction);
  void read_operand(Warp& warp, const Instruction& instruction, bool is_a, std::span<Column> columns);
  void execute_wgmma(Warp& warp, const Instruction& instruction);

  LaunchState state_;
  const ir::Kernel* kernel_;
  const Code* code_;
  int warps_per_block_;
  Agents agents_;
  std::vector<const GlobalBuffer*> globals_;  ///< As Code::globals.
  std::vector<Block> blocks_;
  std::vector<Warp> warps_;
  Meeting cluster_barrier_;
  Clock message_;  ///< What an arrival carries.

  // Blocks that hand each other partial sums, and count their arrivals with an atomic.
  bool hands_over_;
  std::int64_t serial_ = 0;  ///< Of the cluster now running.
  bool has_counted_ = false;
  std::unordered_map<std::int64_t, Clock> handed_over_;  ///< What each cluster knew at its atomics.

  /// A read of unwritten shared memory. It is reported last, for the write may yet come, unordered.
  std::optional<check::Fault> early_read_;
  std::int64_t work_ = 0;
  std::int64_t memory_work_before_;
  std::int64_t work_limit_ = 0;
};

}  // namespace tilewright::simulate
