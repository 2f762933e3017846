// Times each op and each public feature on small and large inputs. Arguments pick among: ops, features, course.
#include <backflow/backflow.hpp>
#include <filesystem>

#include "peers/common.hpp"

using namespace backflow;

namespace {

/// The best of a few short batches.
double microseconds(const std::function<void()>& f) {
  double best = INFINITY;
  for (const yardstick::Stopwatch all; all.us() < 40e3;) {
    const yardstick::Stopwatch batch;
    int calls = 0;
    for (; calls == 0 || batch.us() < 2e3; ++calls) f();
    best = std::min(best, batch.us() / calls);
  }
  return best;
}

void time_ops() {
#define OP(expression)                                     \
  {                                                        \
    #expression, [](const Value& x) { return expression; } \
  }
  const std::vector<std::pair<const char*, Value (*)(const Value&)>> ops{OP(x + x),
                                                                         OP(x - 1),
                                                                         OP(x * x),
                                                                         OP(x / x),
                                                                         OP(-x),
                                                                         OP(square(x)),
                                                                         OP(x * (x > 0.5)),
                                                                         OP(where(x > 0.5, x, 0)),
                                                                         OP(abs(x)),
                                                                         OP(max(x, 0.5)),
                                                                         OP(min(x, 0.5)),
                                                                         OP(clamp(x, 0.3, 0.6)),
                                                                         OP(relu(x)),
                                                                         OP(sqrt(x)),
                                                                         OP(exp(x)),
                                                                         OP(exp(-2000 * x)),
                                                                         OP(expm1(x)),
                                                                         OP(log(x)),
                                                                         OP(log1p(x)),
                                                                         OP(pow(x, 3)),
                                                                         OP(pow(x, x)),
                                                                         OP(sin(x)),
                                                                         OP(cos(x)),
                                                                         OP(tan(x)),
                                                                         OP(atan(x)),
                                                                         OP(tanh(x)),
                                                                         OP(sigmoid(x)),
                                                                         OP(softplus(x)),
                                                                         OP(sum(x)),
                                                                         OP(sum(x, 0)),
                                                                         OP(sum(x, 1)),
                                                                         OP(mean(x)),
                                                                         OP(max_of(x)),
                                                                         OP(max_of(x, 0)),
                                                                         OP(max_of(x, 1)),
                                                                         OP(min_of(x)),
                                                                         OP(variance(x)),
                                                                         OP(stddev(x)),
                                                                         OP(norm(x)),
                                                                         OP(logsumexp(x)),
                                                                         OP(softmax(x, 1)),
                                                                         OP(log_softmax(x, 1)),
                                                                         OP(argmax(x, 1) * sum(x)),
                                                                         OP(transpose(x)),
                                                                         OP(reshape(x, {-1})),
                                                                         OP(x + x[0]),
                                                                         OP(slice(x, 0, 1, 1)),
                                                                         OP(take(x, zeros({x.shape()[0]}))),
                                                                         OP(concat({x, x}, 1)),
                                                                         OP(stack({x, x})),
                                                                         OP(matmul(x, x[0])),
                                                                         OP(mse(x, 1)),
                                                                         OP(mae(x, 1)),
                                                                         OP(huber(x, 1)),
                                                                         OP(binary_cross_entropy(x, 1)),
                                                                         OP(cross_entropy(x, zeros({x.shape()[0]})))};
  std::printf("%-40s %s\n", "us at 1, 1,000 and 1,000,000 elements",
              "forward                  with backward            compiled, with backward");
  for (const auto& entry : ops) {
    std::printf("%-40s", entry.first);
    for (const int mode : {0, 1, 2}) {
      for (const Shape& shape : {Shape{1, 1}, Shape{100, 10}, Shape{100'000, 10}}) {
        const Parameter x(Random().uniform(shape) + 0.1);
        const Value weights = Random(1).uniform(entry.second(x).shape());
        const std::function<void()> both = [&] { sum(entry.second(x) * weights).backward(); };
        std::printf(" %7.4g", microseconds(mode == 0 ? [&] { entry.second(x); } : mode == 1 ? both : compile(both)));
      }
      std::printf(" ");
    }
    std::printf("\n");
  }
}

std::string csv_of(const Value& x) {
  std::string text = "a,b,c,d,e,f,g,h\n";
  for (Index i = 0; i < x.size(); ++i) {
    text += std::to_string(100 * x.elements<double>()[i]).substr(0, 3 + i % 8) + (i % 8 == 7 ? '\n' : ',');
  }
  return text;
}

void time_features() {
  const std::string file = std::filesystem::temp_directory_path() / "backflow-bench";
  std::vector<std::pair<std::string, std::vector<double>>> rows;
  for (const Index n : {100, 10'000, 100'000}) {
    std::size_t row = 0;
    const auto time = [&](const char* name, const std::function<void()>& f) {
      if (row == rows.size()) rows.push_back({name, {}});
      rows[row++].second.push_back(microseconds(f));
    };
    const Random rng;
    const Value x = rng.normal({n, 8}), y = sum(x, 1) + rng.normal({n}), labels = y > 0;
    const std::string text = csv_of(x);
    const Table table = parse_csv(text);
    const Parameter w(zeros({8})), k(1.0);
    const Mlp net({8, 16, 1}), wide({n / 100 + 1, 100});
    const Knn knn = Knn(3).fit(x, y);
    const auto loop = [&] {
      Value total = 0;
      for (Index i = 0; i < n / 4; ++i) total += square(k * y[i] - 1);
      return total;
    };
    time("parse_csv, 8 columns", [&] { parse_csv(text); });
    time("Table::matrix", [&] { table.matrix(table.names()); });
    time("drop_incomplete", [&] { table.drop_incomplete(); });
    time("correlation", [&] { correlation(table); });
    time("split", [&] { split(x, y); });
    time("Standardizer", [&] { Standardizer{x}(x); });
    time("Random::normal", [&] { rng.normal({n, 8}); });
    time("LinearRegression::fit", [&] { LinearRegression().fit(x, y); });
    time("Knn::fit", [&] { Knn(3).fit(x, y); });
    time("Knn::predict, 100 rows", [&] { knn.predict(slice(x, 0, 100) + 0.5); });
    time("least_squares", [&] { w.assign(0), least_squares([&] { return matmul(x, w) - y; }, {w}); });
    time("minimize", [&] { w.assign(0), minimize([&] { return binary_cross_entropy(matmul(x, w), labels); }, {w}); });
    time("random_search", [&] { random_search([&] { return mse(k * y, y); }, {k}); });
    time("train, an epoch", [&] { train(net, mse, Adam(net.parameters()), x, y, {.epochs = 1, .progress = false}); });
    time("jacobian", [&] { jacobian(tanh(matmul(x, w)), w); });
    time("save, n weights", [&] { save(file + ".json", wide); });
    time("load", [&] { load(file + ".json", wide); });
    time("a scalar loop of 1.5n nodes, backward", [&] { loop().backward(); });
    time("compiling it", [&] { compile([&] { loop().backward(); })(); });
    time("dumping it as HTML", [&] { to_html(loop()); });
  }
  std::filesystem::remove(file + ".json");
  std::printf("%-40s %10s %10s %10s\n", "us for n rows", "100", "10,000", "100,000");
  for (const auto& [name, us] : rows) std::printf("%-40s %10.1f %10.0f %10.0f\n", name.c_str(), us[0], us[1], us[2]);
}

/// The course's own run, which is why it has all 13 features.
void time_course() {
  const Table houses = read_csv(BOSTON_CSV);
  std::vector<std::string> names = houses.names();
  names.pop_back();
  const Value x = Standardizer(houses.matrix(names))(houses.matrix(names)), y = houses["MEDV"];
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const yardstick::Stopwatch watch;
    const Mlp net({13, 10, 1}, {.activation = Activation::sigmoid, .seed = seed});
    train(net, mse, Sgd(net.parameters(), {.rate = 0.01}), x, y,
          {.epochs = 5000, .batch_size = 16, .seed = seed, .progress = false});
    std::printf("13-10-1, 5,000 epochs: %.3f s, training MSE %.2f\n", watch.us() / 1e6, std::pow(rmse(net(x), y), 2));
  }
}

}  // namespace

int main(int argc, char** argv) {
  set_threads(1);
  const yardstick::Selection wanted(argc, argv);
  if (wanted("ops")) time_ops();
  if (wanted("features")) time_features();
  if (wanted("course")) time_course();
}
