#include "jobs/pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <list>
#include <mutex>
#include <utility>

#include "jobs/jobs.h"

namespace tilewright::jobs {
namespace {

/// Calls beyond a machine's cores, for each of its cards: one on the card, and one ready for it.
constexpr int kCallsPerCard = 2;
/// A machine whose worker is lost this often, with no answer in between, is not tried again.
constexpr int kMostLosses = 2;

/// Starts all the workers at once. What Slurm says of a queued job is passed on, from the calling thread.
std::vector<Result<gpu::Inventory>> ask_all(const std::vector<Runner*>& runners, const Control& control) {
  std::mutex mutex;
  std::vector<std::string> news;
  const Control collect{control.stop, [&](const std::string& stage) {
                          const std::scoped_lock lock(mutex);
                          if (stage.starts_with("srun: ")) news.push_back(stage);
                        }};
  const auto take_news = [&] {
    const std::scoped_lock lock(mutex);
    return std::exchange(news, {});
  };
  std::vector<std::future<Result<gpu::Inventory>>> answers;
  answers.reserve(runners.size());
  for (Runner* runner : runners)
    answers.push_back(
        std::async(std::launch::async, [runner, &collect] { return devices(*runner, collect); }));

  std::vector<Result<gpu::Inventory>> inventories;
  for (auto& answer : answers) {
    while (answer.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      for (const std::string& line : take_news()) {
        if (control.progress) control.progress(line);
      }
    }
    inventories.push_back(answer.get());
  }
  return inventories;
}

}  // namespace

bool is_same_kind(const gpu::Card& one, const gpu::Card& other) {
  return one.name == other.name && one.multiprocessors == other.multiprocessors;
}

struct Machine {
  Runner* runner = nullptr;
  gpu::Inventory inventory;
  int losses = 0;
  int generation = 0;  ///< Counts losses, so that the calls that one loss fails count it once.
};

struct DeviceSlot {
  Machine* machine = nullptr;
  gpu::Card card;
  int calls = 0;

  [[nodiscard]] double load() const {
    const gpu::Inventory& inventory = machine->inventory;
    return (calls + 1) / (kCallsPerCard + (inventory.cores / static_cast<double>(inventory.cards.size())));
  }
};

struct Pool::State {
  /// Null if every machine is given up.
  DeviceSlot* least_busy() {
    DeviceSlot* best = nullptr;
    for (DeviceSlot& slot : slots) {
      if (slot.machine->losses < kMostLosses && (best == nullptr || slot.load() < best->load())) best = &slot;
    }
    return best;
  }

  std::list<Machine> machines;
  std::vector<DeviceSlot> slots;
  std::mutex mutex;
  Failure last_loss;
};

Pool::Pool() : state_(std::make_unique<State>()) {}

Pool::~Pool() = default;

Result<std::vector<std::unique_ptr<Pool>>> Pool::gather(const std::vector<Runner*>& runners,
                                                        const Control& control) {
  const std::vector<Result<gpu::Inventory>> inventories = ask_all(runners, control);
  std::vector<std::unique_ptr<Pool>> pools;
  Failure failure = fail(FailureKind::Refused, "no runner was chosen").value();
  for (std::size_t i = 0; i < runners.size(); ++i) {
    const Result<gpu::Inventory>& inventory = inventories[i];
    if (!inventory || inventory->cards.empty()) {
      failure = inventory ? fail(FailureKind::Missing, inventory->why_no_gpu).value() : inventory.error();
      if (failure.kind == FailureKind::Cancelled) return tl::unexpected(failure);
      if (control.progress && runners.size() > 1) {
        control.progress(
            fmt::format("leaving out runner {}: {}", runners[i]->spec().name, failure.message()));
      }
      continue;
    }
    for (const gpu::Card& card : inventory->cards) {
      const auto alike =
          std::ranges::find_if(pools, [&](const auto& pool) { return is_same_kind(pool->card(), card); });
      State& state = *(alike != pools.end() ? *alike : pools.emplace_back(new Pool))->state_;
      if (state.machines.empty() || state.machines.back().runner != runners[i])
        state.machines.push_back({runners[i], *inventory});
      state.slots.push_back({&state.machines.back(), card});
    }
  }
  if (pools.empty()) return tl::unexpected(failure);
  return pools;
}

const gpu::Card& Pool::card() const { return state_->slots.front().card; }

const gpu::Inventory& Pool::inventory() const { return state_->machines.front().inventory; }

int Pool::cards() const { return static_cast<int>(state_->slots.size()); }

int Pool::width() const {
  int calls = kCallsPerCard * cards();
  for (const Machine& machine : state_->machines) calls += machine.inventory.cores;
  return calls;
}

bool Pool::is_lost() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->least_busy() == nullptr;
}

Result<Measurement> Pool::bench(const Request& request, const BenchOptions& options, const Control& control) {
  std::unique_lock lock(state_->mutex);
  // A request that itself kills workers must not go round for ever.
  for (std::size_t attempt = 0; attempt < kMostLosses * state_->machines.size(); ++attempt) {
    DeviceSlot* slot = state_->least_busy();
    if (slot == nullptr) break;
    Machine& machine = *slot->machine;
    const int generation = machine.generation;
    const int losses = machine.runner->losses();
    Request placed = request;
    placed.gpu = slot->card.index;

    ++slot->calls;
    lock.unlock();
    Result<Measurement> result = jobs::bench(*machine.runner, placed, options, control);
    lock.lock();
    --slot->calls;

    if (result && result->device != slot->card.name) {
      result = fail(FailureKind::Internal, fmt::format("runner {} now has another kind of GPU, the {}",
                                                       machine.runner->spec().name, result->device));
    } else if (result || result.error().kind != FailureKind::Internal || machine.runner->losses() == losses) {
      if (result) machine.losses = 0;
      return result;
    }
    state_->last_loss = result.error();
    if (machine.generation != generation) continue;
    ++machine.generation;
    ++machine.losses;
    lock.unlock();
    if (control.progress) control.progress(result.error().message());
    lock.lock();
  }
  return tl::unexpected(state_->last_loss);
}

}  // namespace tilewright::jobs
