// Keeps a compiled function's plans, one for each set of argument shapes, and makes sure that none goes stale.
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "../primitive/primitive.hpp"
#include "../support/throw_error.hpp"
#include "runner.hpp"

namespace backflow {
namespace {

using Clock = std::chrono::steady_clock;

/// The first plans are compiled at once. Later shapes may never come again, so each is interpreted for a while first.
constexpr std::size_t plans_compiled_at_once = 16, most_plans = 1024;
constexpr Index calls_that_repay_compiling = 12, most_bytes_of_plans = Index{256} << 20;

}  // namespace

/// A recording, and the programs that have been built from it. Threads share it.
class Plan {
 public:
  Plan(Recording recorded, Math first_choice, std::size_t hash)
      : recording(std::move(recorded)), first_choice(first_choice), hash(hash) {}

  const Program& program(Math math) {
    const std::scoped_lock lock(mutex_);
    std::optional<Program>& program = programs_[std::to_underlying(math)];
    if (!program) {
      program = build_program(recording, math);
      bytes += program->footprint;
    }
    return *program;
  }

  const Recording recording;
  const Math first_choice;
  const std::size_t hash;
  std::atomic<Index> bytes = 0, seen_revision = Watched::get_change_count();

 private:
  std::mutex mutex_;
  std::array<std::optional<Program>, 2> programs_;
};

/// The memory in which one call at a time runs a plan, and the count of those calls.
struct Executor {
  void run(std::span<const Value> arguments, Value* results) {
    if (!plan->recording.independences.empty()) plan->recording.check_independence(arguments);
    const GradEffects& effects = plan->recording.grad_effects;
    for (const IntrusivePtr<ParameterState>& cell : effects.read) cell->require_grad();
    if (!first || !first->run(arguments, results)) run_slowly(arguments, results);
    effects.apply();
  }

  /// Builds the runners as they are needed, and falls back from one to the next.
  [[gnu::noinline]] void run_slowly(std::span<const Value> arguments, Value* results) {
    if (calls < compile_at) return interpret(plan->recording, arguments, results);
    if (!first) {
      first.emplace(plan->recording, plan->program(plan->first_choice));
      if (first->run(arguments, results)) return;
    }
    if (plan->first_choice == Math::fast) {
      if (!exact) exact.emplace(plan->recording, plan->program(Math::exact));
      if (exact->run(arguments, results)) return;
    }
    interpret(plan->recording, arguments, results);
  }

  std::shared_ptr<Plan> plan;
  Index compile_at = 0, calls = 0, next_check = 1;
  Clock::duration quickest_call = Clock::duration::max();
  std::optional<Runner> first{}, exact{};
};

namespace {

std::size_t hash_of_shapes(std::span<const Value> arguments) {
  std::size_t hash = 0;
  for (const Value& x : arguments) {
    for (const Index length : x.shape()) hash = 1000003 * hash + length;
  }
  return hash;
}

[[noreturn]] void refuse_change() {
  throw_error(
      "compile",
      "the function did something else when it was recorded again, and a replay would freeze that; pass what changes "
      "(such as a counter or a weight) as an argument or keep it in a Parameter, and draw random numbers from a "
      "backflow::Random");
}

}  // namespace

class Cache {
 public:
  Cache(CompiledFunction::Body body, const CompileOptions& options)
      : body(std::move(body)), math_(options.fast_math ? Math::fast : Math::exact) {}

  /// `place_results(count)` says where the results go.
  void call(std::span<const Value> arguments, auto place_results) try {
    std::unique_ptr<Executor> executor = take(arguments);
    const GiveBack guard{*this, executor};
    if (++executor->calls < executor->next_check && executor->plan->seen_revision == Watched::get_change_count()) {
      return executor->run(arguments, place_results(executor->plan->recording.results));
    }
    const Clock::duration checking = check(executor, arguments);
    Value* const results = place_results(executor->plan->recording.results);
    const Clock::time_point start = Clock::now();
    executor->run(arguments, results);
    executor->quickest_call = std::min(executor->quickest_call, Clock::now() - start);
    const bool is_cheap = 50 * checking < executor->quickest_call;
    executor->next_check = is_cheap ? 0 : static_cast<Index>(std::bit_ceil<std::uint64_t>(executor->calls + 1));
  } catch (const std::bad_alloc&) {
    throw_out_of_memory("compile");
  }

  std::string listing(std::span<const Value> arguments) {
    std::unique_ptr<Executor> executor = take(arguments);
    const GiveBack guard{*this, executor};
    return listing_of(executor->plan->program(math_));
  }

  const CompiledFunction::Body body;

 private:
  struct Entry {
    std::shared_ptr<Plan> plan;
    Index last_use = 0;
    std::vector<std::unique_ptr<Executor>> idle{};
  };
  using Entries = std::unordered_multimap<std::size_t, Entry>;

  struct GiveBack {
    ~GiveBack() {
      if (executor && cache.is_owner()) std::swap(cache.kept_, executor);
      if (executor) cache.shelve(std::move(executor));
    }
    Cache& cache;
    std::unique_ptr<Executor>& executor;
  };

  bool is_owner() const { return owner_.load(std::memory_order_relaxed) == &context; }

  std::unique_ptr<Executor> take(std::span<const Value> arguments) {
    if (is_owner() && kept_ && kept_->plan->recording.fits(arguments)) return std::move(kept_);
    return find_or_record(arguments);
  }

  [[gnu::noinline]] std::unique_ptr<Executor> find_or_record(std::span<const Value> arguments) {
    for (const Value& argument : arguments) require_concrete(argument, "compile");
    const std::scoped_lock lock(mutex_);
    if (!owner_) owner_ = &context;
    const std::size_t hash = hash_of_shapes(arguments);
    auto [entry, last] = entries_.equal_range(hash);
    while (entry != last && !entry->second.plan->recording.fits(arguments)) ++entry;
    if (entry == last) {
      make_room();
      entry = entries_.emplace(hash, Entry{std::make_shared<Plan>(record(body, arguments), math_, hash)});
    }
    auto& [plan, last_use, idle] = entry->second;
    last_use = ++uses_;
    if (idle.empty()) {
      const Index compile_at = entries_.size() > plans_compiled_at_once ? calls_that_repay_compiling : 0;
      return std::make_unique<Executor>(plan, compile_at);
    }
    std::unique_ptr<Executor> executor = std::move(idle.back());
    idle.pop_back();
    return executor;
  }

  Entries::iterator entry_of(const Plan& plan) {
    auto [entry, last] = entries_.equal_range(plan.hash);
    while (entry != last && entry->second.plan.get() != &plan) ++entry;
    return entry == last ? entries_.end() : entry;
  }

  [[gnu::noinline]] void shelve(std::unique_ptr<Executor> executor) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entry_of(*executor->plan);
    if (entry != entries_.end()) entry->second.idle.push_back(std::move(executor));
  }

  /// Drops the plans that have waited longest, until the rest fit.
  void make_room() {
    Index bytes = 0;
    for (const auto& [hash, entry] : entries_) bytes += entry.plan->bytes;
    while (entries_.size() >= most_plans || (bytes > most_bytes_of_plans && entries_.size() > 3)) {
      const auto oldest = std::ranges::min_element(entries_, {}, [](const auto& pair) { return pair.second.last_use; });
      bytes -= oldest->second.plan->bytes;
      entries_.erase(oldest);
    }
  }

  /// Records the function again, and returns how long that took. If it now does something else, that is an error,
  /// unless one of the library's own objects has changed: then the executor is replaced with one that follows it.
  [[gnu::noinline]] Clock::duration check(std::unique_ptr<Executor>& executor, std::span<const Value> arguments) {
    std::unique_lock lock(mutex_);
    const Clock::time_point start = Clock::now();
    const bool change_is_expected = executor->plan->seen_revision != Watched::get_change_count();
    if (do_the_same(executor->plan->recording, record(body, arguments))) {
      executor->plan->seen_revision = Watched::get_change_count();
      return Clock::now() - start;
    }
    if (const auto entry = entry_of(*executor->plan); entry != entries_.end()) entries_.erase(entry);
    executor.reset();
    if (!change_is_expected) refuse_change();
    lock.unlock();
    executor = find_or_record(arguments);
    executor->calls = 1;
    return {};
  }

  const Math math_;
  std::atomic<const Context*> owner_ = nullptr;  // This is the thread that called first.
  std::unique_ptr<Executor> kept_;               // A steady loop on that thread finds its executor with no lock.
  std::mutex mutex_;
  Entries entries_;
  Index uses_ = 0;
};

CompiledFunction::CompiledFunction(Body body, const CompileOptions& options)
    : cache_(std::make_shared<Cache>(std::move(body), options)) {}

std::vector<Value> CompiledFunction::operator()(std::span<const Value> arguments) const {
  if (context.tracer) return cache_->body(arguments);
  std::vector<Value> results;
  cache_->call(arguments, [&](std::size_t count) {
    results.resize(count);
    return results.data();
  });
  return results;
}

Value CompiledFunction::one_result(std::span<const Value> arguments) const {
  if (context.tracer) {
    const std::vector<Value> results = cache_->body(arguments);
    return results.empty() ? Value() : results[0];
  }
  Value result;
  cache_->call(arguments, [&](std::size_t count) {
    if (count > 1) throw_error("compile", "one_result was asked of a function that has {}", count);
    return &result;
  });
  return result;
}

std::string CompiledFunction::listing(std::span<const Value> arguments) const { return cache_->listing(arguments); }

}  // namespace backflow
