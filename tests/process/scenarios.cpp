// Scenarios that each need a process of their own. The argument names one, and the exit status is its result.
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <backflow/backflow.hpp>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

using namespace backflow;

namespace {

long count_threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

bool run_parallel_sum() {
  const Value x = ones({2'000'000});
  return sum(x + x).item() == 4e6;
}

bool use_every_cache() {
  const Parameter p(1.0);
  (erf(p) + 0 * (lgamma(p) + hypot(p, 1) + atan2(p, 1))).backward();
  const Scope scope("scope");
  return std::abs(erf(p).item() - 0.8427007929497149) < 1e-15 && (p + 1).name().empty() && run_parallel_sum() &&
         std::abs(compile([&] { return p.grad(); })().item() - 0.4151074974205947) < 1e-15;
}

/// It is constructed before any static object of the library, and so is destroyed after them.
struct UserOfLibraryAtExit {
  ~UserOfLibraryAtExit() {
    if (is_enabled) _exit(use_every_cache() ? 0 : 1);
  }
  bool is_enabled = false;
} user_at_exit;

/// Whether `allocate` throws an Error if the process may grow by only 64 MB.
bool reports_exhausted_memory(const std::function<void()>& allocate) {
  rlim_t page_count = 0;
  std::ifstream("/proc/self/statm") >> page_count;
  const rlimit limit{page_count * getpagesize() + (64 << 20), RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
  try {
    allocate();
  } catch (const Error& error) {
    return std::strstr(error.what(), "cannot allocate") != nullptr;
  }
  return false;
}

std::string repeat(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

bool reports_exhausted_memory_on_file(const std::string& path, const std::string& contents,
                                      const std::function<void()>& read) {
  std::ofstream(path, std::ios::binary) << contents;
  const bool is_reported = reports_exhausted_memory(read);
  std::filesystem::remove(path);
  return is_reported;
}

/// Whether keeping the results of `count` calls raises the peak memory by less than 8 MB, after the first two.
bool retains_little_memory(int count, const std::function<Value()>& make_value) {
  const auto get_peak_kilobytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  std::vector<Value> kept{make_value(), make_value()};
  const long initial_kilobytes = get_peak_kilobytes();
  for (int i = 2; i < count; ++i) {
    if (Value value = make_value(); !value.is_null()) kept.push_back(std::move(value));
  }
  return get_peak_kilobytes() - initial_kilobytes < 8000;
}

/// Builds a chain of `length` scalar nodes, with a detached scalar after each 1,000.
std::vector<Value> sample_chain(int length) {
  std::vector<Value> samples;
  Value x = 1;
  for (int i = 0; i < length; ++i) {
    x = -x;
    if (i % 1000 == 0) samples.push_back(stop_gradient(x));
  }
  return samples;
}

const std::map<std::string, std::function<bool()>> scenarios{
    {"keep_from_long_chains", [] { return retains_little_memory(20, [] { return stack(sample_chain(1'000'000)); }); }},
    {"keep_from_threads",
     [] {
       return retains_little_memory(10'000, [] {
         Value result;
         std::thread([&] { result = Value(2) * 3; }).join();
         return result;
       });
     }},
    {"keep_slices",
     [] { return retains_little_memory(200, [] { return stop_gradient(slice(ones({1'000'000}), 0, 2)); }); }},
    {"keep_no_scopes",
     [] {
       return retains_little_memory(1'000'000, [index = 0]() mutable {
         const Scope scope(std::format("a scope with the number {}", ++index));
         Value(2) * 3;
         return Value();
       });
     }},
    {"static_destructor",
     [] {
       user_at_exit.is_enabled = use_every_cache();
       return false;  // The destructor sets the status.
     }},
    {"one_cpu",
     [] {
       unsetenv("OMP_NUM_THREADS");
       cpu_set_t single{};
       CPU_SET(sched_getcpu(), &single);
       return sched_setaffinity(0, sizeof single, &single) == 0 && run_parallel_sum() && count_threads() == 1;
     }},
    {"thread_creation_fails",
     [] {
       pthread_attr_t attributes;
       pthread_attr_init(&attributes);
       pthread_attr_setstacksize(&attributes, std::size_t{1} << 60);
       pthread_setattr_default_np(&attributes);
       set_threads(4);
       return run_parallel_sum() && count_threads() == 1;
     }},
    {"memory_scalar_graph",
     [] {
       return reports_exhausted_memory([] {
         for (Value x = 1;;) x = x * 1.5;
       });
     }},
    {"memory_tensor_graph",
     [] {
       return reports_exhausted_memory([] {
         for (Value x = ones({3});;) x = x * 1.5;
       });
     }},
    {"memory_csv",
     [] {
       const std::string text = "a,b\n" + repeat("1,2\n", 8'000'000);
       return reports_exhausted_memory([&] { parse_csv(text); });
     }},
    {"memory_json",
     [] {
       return reports_exhausted_memory_on_file("memory.json", R"({"values":[)" + repeat("1,", 12'000'000) + "1]}",
                                               [] { load_mlp("memory.json"); });
     }},
    {"memory_safetensors",
     [] {
       std::string header = R"({"a":{"dtype":"U8","shape":[20000000],"data_offsets":[0,20000000]}})";
       header.resize(100, ' ');
       return reports_exhausted_memory_on_file("memory.safetensors",
                                               std::string("\x64\0\0\0\0\0\0\0", 8) + header + repeat("1", 20'000'000),
                                               [] { read_tensors("memory.safetensors"); });
     }},
    // AddressSanitizer must report each of these three.
    {"write_past_end",
     [] {
       const Value x = array({1, 2, 3}) * 2;
       const_cast<double*>(x.elements<double>().data())[40] = 1;
       return true;
     }},
    {"read_past_end",
     [] {
       const Value x = compile([](const Value& v) { return v * 2; })(array({1, 2, 3}));
       return *std::next(x.elements<double>().data(), 3) == 0;
     }},
    {"read_after_free", [] {
       const double* const elements = array({1, 2, 3}).elements<double>().data();
       return elements[1] == 2;
     }}};

}  // namespace

int main(int /*argc*/, char** argv) { return scenarios.at(argv[1])() ? 0 : 1; }
