// A pool of worker threads. The caller starts a job immediately, and workers claim the remaining tasks, so a
// descheduled worker does not delay the job.
#include "thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <utility>

#include "cpu_count.hpp"
#include "singleton.hpp"
#include "throw_error.hpp"

namespace backflow {
namespace {

constexpr int max_worker_count = 255;
std::atomic<int> configured_thread_count = 0;
constinit thread_local bool is_in_job = false;

/// Batch schedulers set OMP_NUM_THREADS to the number of cores that a program may use.
int get_default_thread_count() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const auto thread_limit = setting ? std::strtol(setting, nullptr, 10) : 0;
  return static_cast<int>(thread_limit > 0 ? std::min<long>(thread_limit, max_worker_count + 1) : count_usable_cpus());
}

/// Waits until `variable` differs from `old_value`. It spins before blocking, since jobs often arrive in bursts.
void wait_for_change(const std::atomic<int>& variable, int old_value) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (variable == old_value && std::chrono::steady_clock::now() < deadline) continue;
  variable.wait(old_value);
}

class ThreadPool {
 public:
  struct Job {
    Index count;
    int thread_count;
    void (*call)(const void*, Index, int);
    const void* task;
    std::fenv_t environment{};  // Workers use the caller's rounding and flush modes, for bit-identical results.
  };

  /// False if another caller holds the pool, or if it has stopped.
  bool run(const Job& job) {
    const std::unique_lock lock(caller_mutex_, std::try_to_lock);
    if (!lock || is_stopping_) return false;
    start_workers(job.thread_count - 1);
    job_ = job;
    first_failed_index_ = job.count;
    for (int t = 0; t < job.thread_count; ++t) partitions_[t].next_index = get_partition_start(t);
    is_job_open_ = true;
    ++generation_;
    generation_.notify_all();
    run_tasks(0);
    is_job_open_ = false;
    for (int active_count = active_worker_count_; active_count > 0; active_count = active_worker_count_)
      wait_for_change(active_worker_count_, active_count);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return true;
  }

  /// Joins the workers, unless a job is running, as it may be when another thread ends the process.
  void stop() {
    if (is_in_job) return;
    const std::unique_lock lock(caller_mutex_, std::try_to_lock);
    if (!lock) return;
    is_stopping_ = true;
    ++generation_;
    generation_.notify_all();
    for (; worker_count_ > 0; --worker_count_) pthread_join(workers_[worker_count_ - 1], nullptr);
  }

 private:
  /// If pthread_create fails, the job runs with fewer threads, since any thread can claim any partition.
  void start_workers(int count) {
    const auto run_worker = [](void* erased) -> void* {
      ThreadPool& pool = *static_cast<ThreadPool*>(erased);
      pool.run_worker_loop(++pool.started_count_);
      return nullptr;
    };
    while (worker_count_ < count && pthread_create(&workers_[worker_count_], nullptr, run_worker, this) == 0)
      ++worker_count_;
  }

  Index get_partition_start(int thread_index) const { return job_.count * thread_index / job_.thread_count; }

  void run_worker_loop(int thread_index) {
    for (int last_generation = 0;; wait_for_change(generation_, last_generation)) {
      last_generation = generation_;
      if (is_stopping_) return;
      ++active_worker_count_;
      if (is_job_open_ && thread_index < job_.thread_count) {
        std::fesetenv(&job_.environment);
        run_tasks(thread_index);
      }
      --active_worker_count_;
      active_worker_count_.notify_one();
    }
  }

  /// Each thread runs its own partition first, which is likely still in its cache, and then steals from the others.
  void run_tasks(int thread_index) {
    is_in_job = true;
    for (int offset = 0; offset < job_.thread_count; ++offset) {
      const int owner = (thread_index + offset) % job_.thread_count;
      for (Index i = partitions_[owner].next_index++; i < get_partition_start(owner + 1);
           i = partitions_[owner].next_index++)
        run_task(i, thread_index);
    }
    is_in_job = false;
  }

  void run_task(Index i, int thread_index) try { job_.call(job_.task, i, thread_index); } catch (...) {
    const std::scoped_lock lock(error_mutex_);
    if (i < first_failed_index_) error_ = std::current_exception();
    first_failed_index_ = std::min(first_failed_index_, i);
  }

  struct alignas(64) Partition {
    std::atomic<Index> next_index;
  };
  std::array<Partition, max_worker_count + 1> partitions_;
  std::mutex caller_mutex_, error_mutex_;
  std::array<pthread_t, max_worker_count> workers_{};
  int worker_count_ = 0;
  Job job_{};
  std::atomic<int> generation_ = 0, active_worker_count_ = 0, started_count_ = 0;
  std::atomic<bool> is_job_open_ = false, is_stopping_ = false;
  Index first_failed_index_ = 0;
  std::exception_ptr error_;
};

/// It is never destroyed, so that the destructors of globals can run ops. A forked child has none of the workers, and
/// so starts with a new pool.
ThreadPool& get_thread_pool() {
  static NoDestructor<ThreadPool> pool;
  [[maybe_unused]] static const int fork_handler_status =
      pthread_atfork(nullptr, nullptr, [] { std::construct_at(&pool.object); });
  return pool.object;
}

/// After dlclose, the workers' code is unmapped.
[[gnu::destructor]] void stop_thread_pool() { get_thread_pool().stop(); }

}  // namespace

void set_threads(int count) {
  if (count < 1) throw_error("set_threads", "count={} must be at least 1", count);
  configured_thread_count = count;
}

int choose_thread_count(double work) {
  constexpr double work_per_thread = 150e3;  // About 20 µs, well above the cost of waking a worker.
  if (work < 2 * work_per_thread || is_in_job) return 1;
  static const int default_thread_count = get_default_thread_count();
  const int max_thread_count = std::min(
      configured_thread_count > 0 ? configured_thread_count.load() : default_thread_count, max_worker_count + 1);
  return static_cast<int>(std::min<double>(max_thread_count, work / work_per_thread));
}

void dispatch_tasks(Index count, int thread_count, void (*call)(const void*, Index, int), const void* task) {
  ThreadPool::Job job{count, thread_count, call, task};
  std::fegetenv(&job.environment);
  if (!is_in_job && get_thread_pool().run(job)) return;
  for (Index i = 0; i < count; ++i) call(task, i, 0);
}

}  // namespace backflow
