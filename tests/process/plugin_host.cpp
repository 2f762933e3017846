// Loads the plugin that the argument names, calls it and unloads it, several times and from two threads.
#include <dlfcn.h>

#include <barrier>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <thread>

namespace {

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", message);
  std::exit(1);
}

/// A joined thread can stay listed for a moment.
bool wait_until_single_threaded() {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    if (std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) == 1) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  for (int round = 0; round < 3; ++round) {
    void* const plugin = dlopen(argv[1], RTLD_NOW);
    require(plugin != nullptr, dlerror());
    const auto fit_slope = reinterpret_cast<double (*)()>(dlsym(plugin, "fit_slope"));
    const auto call_plugin = [&] { require(std::abs(fit_slope() - 3) < 1e-9, "the plugin's result is not 3"); };
    call_plugin();
    std::barrier barrier(2);
    std::thread outlives_plugin([&] {
      call_plugin();
      barrier.arrive_and_wait();
      barrier.arrive_and_wait();
    });
    barrier.arrive_and_wait();
    dlclose(plugin);
    barrier.arrive_and_wait();
    outlives_plugin.join();
    require(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) == nullptr, "the plugin is still loaded after dlclose");
    require(wait_until_single_threaded(), "the plugin's workers outlived it");
  }
}
