// The lesson: what does a house cost, given its number of rooms? Read it from top to bottom.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "networks.hpp"

namespace {

/// The microseconds that a call of `f` takes, at best.
double microseconds(const auto& f) {
  double best = INFINITY;
  for (int i = 0; i < 20; ++i) {
    const auto start = std::chrono::steady_clock::now();
    f();
    best = std::min(best, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

class Lesson {
 public:
  explicit Lesson(const Setup& setup) : setup(setup), x(setup.x), y(setup.y), report(setup) {}

  void look_at_the_data() {
    report.chapter("Look at the data");
    report.say(
        "We want to predict {} from {}, in {}. There are {} rows and {} columns of numbers, which begin like this:",
        setup.y_name, setup.x_name, setup.source, x.size(), setup.table.columns().size());
    report.first_rows();
    if (setup.is_boston) {
      report.say(
          "Each row is a district. RM is its average number of rooms per home, and MEDV is the price of its median "
          "home, in $1,000s.");
    }
    for (const std::string& note : setup.notes) report.say("{}", note);
    compare_the_columns();
    report.scatter(std::format("{} against {}", setup.y_name, setup.x_name));
    summary["rows"] = x.size();
  }

  void compare_the_columns() {
    const bf::Value correlations = bf::correlation(setup.table);
    const std::vector<double> with_y = correlations[setup.y_place].to_vector();
    const std::vector<std::string> names = setup.table.names();
    std::vector<bf::Index> others;
    for (bf::Index i = 0; i < std::ssize(names); ++i) {
      if (i == setup.y_place) continue;
      others.push_back(i);
      summary["correlation"][names[i]] = with_y[i];
    }
    std::ranges::stable_sort(others, std::greater(), [&](bf::Index i) { return std::fmax(std::abs(with_y[i]), 0); });
    std::vector<std::vector<std::string>> rows{{"column", "correlation"}};
    for (const bf::Index i : others) {
      if (rows.size() <= 20 || i == setup.x_place) rows.push_back({names[i], std::format("{:.3f}", with_y[i])});
    }
    report.say(
        "A correlation near 1 means that two columns rise together; near -1, that one falls as the other rises. "
        "That of {} with {} is {:.3f}.",
        setup.x_name, setup.y_name, with_y[setup.x_place]);
    if (others.size() > 1 && !std::isnan(with_y[others[0]])) {
      report.say("Of the {} other columns, {} goes most closely with {}, at {:.3f}. Here are {}, the strongest first:",
                 others.size(), in_words(names[others[0]]), setup.y_name, with_y[others[0]],
                 rows.size() > others.size() ? "all of them" : std::format("{} of them", rows.size() - 1));
    }
    report.table(rows);
    report.heatmap(correlations);
  }

  void look_it_up() {
    report.chapter("Look it up");
    const bf::Value matches = x == x[1];
    const double low = min_of(where(matches, y, INFINITY)).item(), high = max_of(where(matches, y, -INFINITY)).item();
    if (low == high) {
      report.say("The simplest model is the table itself: where {} is {}, {} is {}.", setup.x_name, number(x[1].item()),
                 setup.y_name, number(low));
    } else {
      report.say(
          "The simplest model is the table itself, though it may give several answers: the {} rows where {} is {} have "
          "{} from {} to {}.",
          sum(matches).item(), setup.x_name, number(x[1].item()), setup.y_name, number(low), number(high));
    }
    if (max_of(x == absent)) absent = (absent + min_of(where(x > absent, x, absent + stddev(x))).item()) / 2;
    report.say("{} no row has {} = {:.15g}, so there the table has no answer.", low == high ? "But" : "And",
               setup.x_name, absent);
  }

  void ask_the_neighbours() {
    report.chapter("Ask the nearest neighbours");
    neighbours.fit(x, y);
    summary["knn"] = neighbours.predict(setup.at).item();
    report.say(
        "Rows with a similar {} should have a similar {}, so take the 3 nearest and average them. At {:.15g} that "
        "gives {}, and at {} it gives {}. It works, but each answer needs the whole table.",
        setup.x_name, setup.y_name, absent, number(neighbours.predict(absent).item()), setup.at,
        number(summary["knn"]));
  }

  void score_a_guess() {
    report.chapter("Score a guess");
    const bf::Value truth = bf::array({3, 6, 7});
    report.say(
        "A line, k * x + b, needs only two numbers. To choose them we need a score, called the loss: square each miss, "
        "and take the mean. If the truth is (3, 6, 7), the guess (3, 4, 7) scores {:.4f} and (3, 6, 6) scores {:.4f}. "
        "Lower is better.",
        mse(bf::array({3, 4, 7}), truth).item(), mse(bf::array({3, 6, 6}), truth).item());
  }

  void guess_at_random() {
    report.chapter("Guess k and b at random");
    const double k_size = (stddev(y) / stddev(x)).item(), b_size = (abs(mean(y)) + k_size * abs(mean(x))).item();
    const bool suits = k_size == 0 || (k_size > 2 && k_size <= 100 && b_size <= 150);
    const auto range_for = [&](double size) { return suits ? 100 : std::pow(10, std::ceil(std::log10(size))); };
    const double k_range = range_for(k_size), b_range = range_for(b_size);
    if (suits) {
      report.say("We try 500 pairs of whole numbers from -100 to 100, and note each that beats all before it.");
    } else {
      report.say(
          "The usual range of ±100 does not suit this data, so we try 500 pairs with k within ±{:g} and b within "
          "±{:g}, and note each that beats all before it.",
          k_range, b_range);
    }

    const bf::Parameter k_guess(0.0), b_guess(0.0);
    const auto keep = [&] { set_line(k_guess * (k_range / 100), b_guess * (b_range / 100)); };
    std::vector<std::vector<std::string>> rows{{"try", "k", "b", "loss"}};
    const auto note = [&](bf::Index attempt, double loss) {
      keep();
      rows.push_back({std::to_string(attempt + 1), number(k.item()), number(b.item()), number(loss)});
    };
    const auto score = [&] {
      keep();
      return loss();
    };
    guessing = bf::random_search(score, {k_guess, b_guess},
                                 {.whole_numbers = true, .seed = setup.seed, .on_improvement = note})
                   .history;
    keep();
    record("random_search");
    report.table(rows);
    report.say("Improvements get rarer and rarer, because a guess learns nothing from the ones before.");
  }

  void find_the_slopes() {
    report.chapter("Follow the gradient");
    report.say(
        "The slope of the loss says which way is downhill. By hand, d/dk = -2 mean((y - kx - b) x) and d/db = -2 "
        "mean(y - kx - b). "
        "The engine needs no such formulas: it remembers how the loss was computed, as a graph, and walks it "
        "backward.");
    std::vector<std::vector<std::string>> rows{{"k", "b", "loss", "d/dk by hand", "engine", "d/db by hand", "engine"}};
    for (const auto& [k_now, b_now] : {std::pair{0, 0}, {23, 90}, {-40, 86}, {7, -45}, {15, -69}}) {
      set_line(k_now, b_now);
      const bf::Value now = loss(), miss = y - k * x - b;
      now.backward();
      rows.push_back({number(k_now), number(b_now), number(now.item()), number(-2 * mean(miss * x).item()),
                      number(k.grad().item()), number(-2 * mean(miss).item()), number(b.grad().item())});
    }
    report.table(rows);
    set_line(0, 0);
    bf::dump(loss(), setup.out + "/graph.json");
    report.graph(loss(),
                 "The graph of the loss at k = b = 0. Each box shows a value, and the slope of the loss with respect "
                 "to it. Press “Step backward” to watch the chain rule carry that slope back to k and b.");
  }

  void descend() {
    // Across its valley the loss curves by about 2 (mean(x²) + 1), and along it by 4 variance(x) over that.
    const double rate = 0.01, across = 2 * (mean(square(x)).item() + 1), along = 4 * variance(x).item() / across;
    const bool overshoots = rate * across > 1.9, crawls = 2000 * rate * along < 0.3;
    const bf::Value centre = overshoots || crawls ? mean(x) : 0, spread = overshoots || crawls ? stddev(x) : 1;
    if (overshoots || crawls) {
      report.say(
          "The rate {} would {} on this data, so we descend on a standardized {} (less its mean, and divided by its "
          "spread), and convert k and b back.",
          rate, overshoots ? "overshoot" : "crawl", setup.x_name);
    }
    const bf::Parameter slope(0.0, "slope"), height(0.0, "height");
    const bf::Sgd sgd({slope, height}, {.rate = rate});
    const auto step = bf::compile([&] {
      bf::Value now = mean(square(slope * ((x - centre) / spread) + height - y));
      sgd.step(now);
      set_line(slope / spread, height - slope / spread * centre);
      return now;
    });
    std::vector<Line> along_the_way;
    std::vector<double> losses;
    for (int i = 0; i < 2000; ++i) {
      if (i == 0 || i == 10 || i == 100 || i == 500) along_the_way.push_back(line_now(std::format("step {}", i)));
      losses.push_back(step().item());
    }
    along_the_way.push_back(descended = line_now("step 2000"));
    record("descent");

    report.say(
        "From k = b = 0, each step moves both against their slopes, times the rate {:g}. That is gradient descent.",
        rate);
    std::vector<std::vector<std::string>> rows{{"after", "k", "b", "loss"}};
    for (const Line& line : along_the_way) {
      rows.push_back({line.label, number(line.k), number(line.b), number(line.loss)});
    }
    report.table(rows);
    report.scatter("The fitted line", {descended});
    report.scatter("The line along the way", along_the_way);
    report.plot({"Guessing against following the gradient",
                 "tries or steps",
                 "loss",
                 {curve("random search, best so far", guessing), curve("gradient descent", losses)},
                 true,
                 true});
  }

  void predict() {
    report.chapter("Predict");
    const auto on_the_line = bf::compile([&](const bf::Value& at) { return k * at + b; });
    const double answer = on_the_line(setup.at).item();
    report.say(
        "At {} = {}, the line says {} in {:.2f} µs, and the neighbours say {} in {:.2f} µs. The line needs two "
        "numbers, however large the table.",
        setup.x_name, setup.at, number(answer), microseconds([&] { on_the_line(setup.at); }), number(summary["knn"]),
        microseconds([&] { neighbours.predict(setup.at); }));
  }

  void find_the_best_line() {
    report.chapter("The best line");
    const bf::LinearRegression best = bf::LinearRegression().fit(x, y);
    set_line(best.weights()[0], best.intercept());
    record("best_line");
    report.say(
        "Least squares finds the lowest loss of all directly: k = {}, b = {}, with the loss {}. At {} it says {}.",
        number(k.item()), number(b.item()), number(best.loss()), setup.at, number(best.predict(setup.at).item()));
    const double spread = variance(y).item();
    if (best.loss() <= 1e-20 * spread) report.say("To within rounding, that line passes through every row.");
    if (descended.loss > 1.001 * best.loss() + 1e-6 * spread) {
      const bf::LinearRegression standardized =
          bf::LinearRegression().fit(bf::Standardizer(x)(x), y, {.rate = 0.01, .steps = 2000});
      report.say(
          "Descent stopped short, at {}, because the loss is a long, narrow valley: the steep sides force a small "
          "rate, and then "
          "progress along the floor is slow. Standardizing {} (take away its mean, divide by its spread) makes the "
          "valley round, and "
          "2,000 steps at rate 0.01 then reach {}.",
          number(descended.loss), setup.x_name, number(standardized.loss()));
    }
    report.scatter("The best line, and where descent stopped", {line_now("best"), descended});
  }

  void go_beyond_the_line() {
    report.chapter("Beyond the line");
    compare_models(setup, report);
  }

  void finish() {
    report.write(setup.out + "/report.html");
    write_text(setup.out + "/summary.json",
               summary.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
    std::print("Open {}/report.html for the pictures. Beside it are graph.json and summary.json.\n", setup.out);
  }

 private:
  bf::Value loss() const { return mean(square(k * x + b - y)); }
  void set_line(const bf::Value& slope, const bf::Value& height) const {
    k.assign(slope);
    b.assign(height);
  }
  Line line_now(const std::string& label) const { return {k.item(), b.item(), loss().item(), label}; }
  void record(const char* key) { summary[key] = {{"k", k.item()}, {"b", b.item()}, {"loss", loss().item()}}; }

  const Setup& setup;
  bf::Value x, y;
  bf::Parameter k{0.0, "k"}, b{0.0, "b"};
  bf::Knn neighbours{3};
  double absent = setup.is_boston ? 7 : setup.at;  // It becomes an x that is not in the table.
  std::vector<double> guessing;
  Line descended{};
  Report report;
  nlohmann::ordered_json summary;
};

}  // namespace

int main(int argc, char** argv) try {
  const Setup setup = read_setup(argc, argv);
  std::filesystem::create_directories(setup.out);
  Lesson lesson(setup);
  lesson.look_at_the_data();
  lesson.look_it_up();
  lesson.ask_the_neighbours();
  lesson.score_a_guess();
  lesson.guess_at_random();
  lesson.find_the_slopes();
  lesson.descend();
  lesson.predict();
  lesson.find_the_best_line();
  lesson.go_beyond_the_line();
  lesson.finish();
} catch (const std::exception& error) {
  std::fprintf(stderr, "housing: %s\n", error.what());
  return 1;
}
