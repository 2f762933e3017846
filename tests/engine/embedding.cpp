// The state that a host program may have set, and the limits that it may run under.
#include <sched.h>

#include <cfenv>
#include <filesystem>
#include <fstream>

#include "../../engine/support/cpu_count.hpp"
#include "../helpers.hpp"

TEST_CASE("ordinary inputs raise no floating-point exception, and trigger no trap") {
  const auto run_workflow = [] {
    const Value x = array({1, 2, 3}), m = array({2, 1, 1, 3}, {2, 2});
    const Function f = [&](const Values& in) {
      return sum(1 / in[0] + log(in[0]) / in[0] + pow(in[0], -0.5) + sqrt(relu(in[0] - 2))) + stddev(in[0]) +
             log_det(m) + sum(attention(m, m, m, {.causal = true})) + logsumexp(in[0]) + sqrt(relu(-in[0][0]));
    };
    for (const bool compiled : {false, true}) compute_value_and_gradients(f, {x}, compiled, true);
    compute_value_and_gradients(f, {linspace(1, 2, 400'001)}, true);
    tanh(Value(1e308)) + sqrt(Value(0)) + pow(Value(-2), 3) + asin(Value(1));
    const Table table = parse_csv("name,a,b\nx,1,2\ny,2,NA\nz,4,7\nw,5,8\nv,9,11\n"),
                complete = table.drop_incomplete();
    correlation(table);
    Standardizer().fit(complete.matrix({"a", "b"}));
    LinearRegression().fit(complete["a"], complete["b"]).predict(3);
    Knn(2).fit(complete["a"], complete["b"]).predict(x);
    const Parameter k(1.0, "k");
    least_squares([&] { return exp(k * x) - 2 * x; }, {k}, {.bounds = {{k, 0, inf}}}).error_of(2 * k);
    least_squares([&] { return k * x + x; }, {k}, {.bounds = {{k, 0, inf}}}).error_of(2 * k);
    k.assign(5);
    minimize([&] { return k - log(k); }, {k});
    LinearRegression().fit(stack({x, x, 0 * x}, 1), x);
    minimize([&] { return mse(k * x, 3 * x); }, {k});
    random_search([&] { return square(k); }, {k}, {.tries = 3});
    const Mlp net({1, 3, 1});
    train(net, mse, Adam(net.parameters(), {.clip_norm = 1}), x, x, {.epochs = 2});
    const TemporaryFile file("net.json");
    save(file.path, net);
    load(file.path, net);
    to_html(mse(k * x, x));
    summary(sum(zeros({0}) * k));
  };
  constexpr int exceptions = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;
  on_each_instruction_set([&] {
    std::feclearexcept(FE_ALL_EXCEPT);
    run_workflow();
    REQUIRE(std::fetestexcept(exceptions) == 0);
    feenableexcept(exceptions);
    run_workflow();
    CHECK(fedisableexcept(exceptions) == exceptions);
  });
}

TEST_CASE("the default thread count follows the affinity mask and the cgroup quota") {
  const TemporaryFile root("unused");
  const auto write_file = [&](const std::string& name, const std::string& text) {
    const std::filesystem::path path = root.directory + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  };
  cpu_set_t original, single;
  REQUIRE(sched_getaffinity(0, sizeof original, &original) == 0);
  const int cpu_count = CPU_COUNT(&original);
  CHECK(count_usable_cpus(root.directory) == cpu_count);
  CPU_ZERO(&single);
  CPU_SET(sched_getcpu(), &single);
  REQUIRE(sched_setaffinity(0, sizeof single, &single) == 0);
  CHECK(count_usable_cpus(root.directory) == 1);
  sched_setaffinity(0, sizeof original, &original);

  write_file("/proc/self/cgroup", "0::/jobs/one\n");
  write_file("/sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
  CHECK(count_usable_cpus(root.directory) == cpu_count);
  write_file("/sys/fs/cgroup/jobs/cpu.max", "150000 100000\n");
  CHECK(count_usable_cpus(root.directory) == std::min(cpu_count, 2));
  write_file("/sys/fs/cgroup/cpu.max", "50000 100000\n");
  CHECK(count_usable_cpus(root.directory) == 1);

  write_file("/proc/self/cgroup", "5:memory:/job\n4:cpu,cpuacct:/job\n");
  write_file("/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  write_file("/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  CHECK(count_usable_cpus(root.directory) == cpu_count);
  write_file("/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "100000\n");
  CHECK(count_usable_cpus(root.directory) == 1);
}
