// The figures of docs/lesson.md.
#include <map>

#include "../helpers.hpp"

TEST_CASE("correlations with the price") {
  CHECK(get_housing_table().rows() == 506);
  const std::map<std::string, double> expected{
      {"CRIM", -0.388305},    {"ZN", 0.360445},   {"INDUS", -0.483725}, {"CHAS", 0.175260}, {"NOX", -0.427321},
      {"RM", 0.695360},       {"AGE", -0.376955}, {"DIS", 0.249929},    {"RAD", -0.381626}, {"TAX", -0.468536},
      {"PTRATIO", -0.507787}, {"B", 0.333461},    {"LSTAT", -0.737663}};
  const Value with_price = correlation(get_housing_table())[13];
  for (const auto& [name, r] : expected) CHECK(std::abs(with_price[get_housing_table().find(name)].item() - r) < 5e-7);
  CHECK(std::abs(correlation(get_housing_table()["RAD"], get_housing_table()["TAX"]) - 0.910228) < 5e-7);
}

TEST_CASE("looking up, and the nearest neighbours") {
  const Value x = get_housing_table()["RM"], y = get_housing_table()["MEDV"];
  CHECK(Knn(1).fit(x, y).predict(6.421).item() == 21.6);
  CHECK(sum(x == 7).item() == 0);
  check_elements(Knn(3).fit(x, y).predict(array({7, 6})), {29.233333, 20.466667}, 2e-8);

  std::map<double, double> last;  // the course keeps only the last house for each number of rooms
  Elements rooms, prices;
  for (Index i = 0; i < 506; ++i) {
    if (last.insert_or_assign(x[i].item(), y[i].item()).second) rooms.push_back(x[i].item());
  }
  for (const double key : rooms) prices.push_back(last[key]);
  CHECK(rooms.size() == 446);
  check_elements(Knn(3).fit(array(rooms), array(prices)).predict(6), {20.933333}, 2e-8);
}

TEST_CASE("the mean squared error") {
  CHECK(is_close(mse(array({3, 6, 7}), array({3, 4, 7})).item(), 4.0 / 3));
  CHECK(is_close(mse(array({3, 6, 7}), array({3, 6, 6})).item(), 1.0 / 3));
}

TEST_CASE("random search guesses whole numbers, and keeps the best") {
  const Parameter k(0.0), b(0.0);
  const auto loss = [&] { return mse(k * get_housing_table()["RM"] + b, get_housing_table()["MEDV"]); };
  Elements improvements;
  const RandomSearch found = random_search(
      loss, {k, b}, {.whole_numbers = true, .on_improvement = [&](Index, double now) { improvements.push_back(now); }});
  CHECK(found.history.size() == 500);
  CHECK(std::is_sorted(improvements.rbegin(), improvements.rend()));
  CHECK(improvements.size() < 20);  // about ln 500 are expected
  CHECK((k.item() == std::round(k.item()) && std::abs(k.item()) <= 100));
  CHECK(is_close(found.loss, loss().item()));
  CHECK(found.loss == improvements.back());
}

TEST_CASE("the engine's gradients are the ones derived by hand") {
  const Value x = get_housing_table()["RM"], y = get_housing_table()["MEDV"];
  const Function loss = [&](const Values& p) { return mean(square(p[0] * x + p[1] - y)); };
  for (const Elements& row :
       std::vector<Elements>{{0, 0, 592.1469169960475, -292.1900300395257, -45.06561264822135},
                             {23, 90, 45088.61016415613, 2678.553091229249, 424.0275691699605},
                             {-40, 86, 36544.74020395257, -2410.378883320158, -375.83636363636367},
                             {7, -45, 599.9265171996047, -297.95658051778656, -47.08073122529644},
                             {15, -69, 68.22859204545455, 40.210162470355726, 5.4734189723320155}}) {
    for (const bool compiled : {false, true}) {
      check_elements(stack(compute_value_and_gradients(loss, {row[0], row[1]}, compiled)), {row[2], row[3], row[4]},
                     1e-12);
    }
  }
}

TEST_CASE("2,000 steps of gradient descent, and the best line") {
  const Value x = get_housing_table()["RM"], y = get_housing_table()["MEDV"];
  const Parameter k(0.0), b(0.0);
  const Sgd sgd({k, b}, {.rate = 0.01});
  for (int i = 0; i < 2000; ++i) sgd.step(mse(k * x + b, y));
  const Elements descended{5.678430962956112, -12.892200875367852, 49.44428200968565};
  check_elements(stack({k, b, mse(k * x + b, y)}), descended, 1e-12);

  LinearRegression line;
  line.fit(x, y, {.rate = 0.01, .steps = 2000});
  check_elements(array({line.weights()[0], line.intercept(), line.loss()}), descended, 1e-12);
  line.fit(x, y);
  check_elements(array({line.weights()[0], line.intercept(), line.loss()}),
                 {9.102108981180303, -34.67062077643857, 43.60055177116956}, 1e-12);
  check_elements(line.predict(6), {19.942033}, 3e-8);
}

TEST_CASE("the line diverges at rate 0.1, and says so") {
  for (const bool compiled : {false, true}) {
    const Parameter k(0.0, "k"), b(0.0, "b");
    const Sgd sgd({k, b}, {.rate = 0.1});
    std::function<void()> step = [&] { sgd.step(mse(k * get_housing_table()["RM"] + b, get_housing_table()["MEDV"])); };
    if (compiled) step = compile(step);
    check_error(
        [&] {
          for (int i = 0; i < 2000; ++i) step();
        },
        {"lower the learning rate", "standardize"});
    CHECK((std::isfinite(k.item()) && std::isfinite(b.item())));
  }
}
