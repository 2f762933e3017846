#include "networks.hpp"

#include <algorithm>
#include <cmath>

namespace {

/// Every column but y, those with many gaps, and Boston's B (see data/README.md), also in other copies of that table.
std::vector<std::string> choose_features(const Setup& setup, Report& report) {
  const std::vector<std::string> names = setup.table.names();
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  std::vector<std::string> features;
  for (const std::string& name : names) {
    if (name == names[setup.y_place]) continue;
    if (name != names[setup.x_place] && (name == "B" || name == "b" || name == "black") &&
        (has("LSTAT") || has("lstat"))) {
      report.say(
          "The column {} stays out of every model. It encodes a town's share of Black residents, on its authors' "
          "assumption that segregation raises prices.",
          name);
    } else if (mean(is_nan(setup.table[name])).item() > 0.1 || max_of(abs(setup.table[name]) == INFINITY)) {
      report.say("The column {} has too many gaps, or an infinity, and stays out.", name);
    } else {
      features.push_back(name);
    }
  }
  return features;
}

}  // namespace

void compare_models(const Setup& setup, Report& report) {
  constexpr bf::Index most_rows = 5000;
  const std::vector<std::string> features = choose_features(setup, report);
  bf::Table table = setup.table.drop_incomplete(features);
  if (table.rows() < setup.table.rows()) report.say("This chapter uses the {} rows that have no gaps.", table.rows());
  if (table.rows() < 20) return report.say("That takes at least 20 complete rows, so the lesson ends here.");
  if (table.rows() > most_rows) {
    report.say("To be quick, this chapter draws {} of the rows at random.", most_rows);
    table = table.take_rows(slice(bf::Random(setup.seed + 1).permutation(table.rows()), 0, most_rows));
  }

  const bf::Split one = bf::split(table.column(setup.x_place), table.column(setup.y_place), 0.2, setup.seed);
  const bf::Split all = bf::split(table.matrix(features), table.column(setup.y_place), 0.2, setup.seed);
  if (min_of(all.test_y) == max_of(all.test_y)) {
    return report.say("{} hardly varies, so there is nothing to compare.", setup.y_name);
  }
  report.say(
      "A model should be judged on rows that it has not seen, so we hold out {} and train on the other {}. Besides the "
      "line, three models get {} features, each standardized by the training rows. The last is a neural network: "
      "10 sigmoid units, trained by gradient descent on batches of 16 rows, with gradients from the same engine.",
      all.test_y.size(), all.train_y.size(), features.size());
  const bf::Standardizer x_scale(all.train_x), y_scale(all.train_y);
  const bf::Value train_x = x_scale(all.train_x), test_x = x_scale(all.test_x);

  const bf::Mlp net({std::ssize(features), 10, 1}, {.activation = bf::Activation::sigmoid, .seed = setup.seed});
  const bf::History history =
      bf::train(net, bf::mse, bf::Adam(net.parameters(), {.rate = 0.01}), train_x, y_scale(all.train_y),
                {.epochs = std::min<bf::Index>(300, 250'000 / table.rows()),
                 .batch_size = 16,
                 .seed = setup.seed,
                 .validation_x = test_x,
                 .validation_y = y_scale(all.test_y)});

  const std::vector<std::pair<std::string, bf::Value>> predictions{
      {"the line on " + shortened(setup.x_name, 20),
       bf::LinearRegression().fit(one.train_x, one.train_y).predict(one.test_x)},
      {"linear regression", bf::LinearRegression().fit(train_x, all.train_y).predict(test_x)},
      {"3 nearest neighbours", bf::Knn(3).fit(train_x, all.train_y).predict(test_x)},
      {std::format("{}-10-1 network", features.size()), y_scale.inverse(reshape(net(test_x), {-1}))}};
  std::vector<std::vector<std::string>> scores{{"model", "RMSE", "R²"}};
  for (const auto& [name, guess] : predictions) {
    scores.push_back(
        {name, std::format("{:.4g}", rmse(guess, all.test_y)), std::format("{:.3f}", r_squared(guess, all.test_y))});
  }
  report.table(scores);
  report.say(
      "RMSE is the size of a typical miss, in the units of {}. R² is the share of its variation that the model "
      "explains: 1 is perfect.",
      setup.y_name);

  const auto in_units = [&](const std::vector<double>& losses) {
    return (bf::array(losses) * square(y_scale.scale)).to_vector();
  };
  report.say(
      "After {} epochs, the network's mean squared error is {} on the training rows and {} on the held-out ones.",
      history.loss.size(), number(in_units(history.loss).back()), number(in_units(history.validation_loss).back()));
  report.plot(
      {"The network's loss as it trains",
       "epoch (passes over the training rows)",
       "mean squared error",
       {curve("training rows", in_units(history.loss)), curve("held-out rows", in_units(history.validation_loss))},
       false,
       true});
  const std::vector<double> truth = all.test_y.to_vector(), ends{std::ranges::min(truth), std::ranges::max(truth)};
  report.plot({"Predicted against true, on the held-out rows",
               "true " + setup.y_name,
               "predicted " + setup.y_name,
               {{Series::dots, predictions[1].first, truth, predictions[1].second.to_vector()},
                {Series::dots, predictions[3].first, truth, predictions[3].second.to_vector()},
                {Series::line, "perfect", ends, ends}}});
}
