// Fits NIST's Statistical Reference Datasets with default options, and counts correct digits.
// Usage: check_nist FOLDER [SPREAD]. The folder holds problems.json and a CSV file for each problem. With a spread, it
// also tries 10 starts around each of NIST's, each number scaled by up to that share.
#include <format>
#include <print>

#include <algorithm>
#include <backflow/backflow.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>

using namespace backflow;
using Numbers = std::vector<double>;
using nlohmann::json;

namespace {

/// Evaluates a formula such as b1*(1 - exp(-b2*x)), by recursive descent.
class Formula {
 public:
  Formula(std::string text, std::function<Value(const std::string&)> lookup)
      : text_(std::move(text)), lookup_(std::move(lookup)) {
    std::erase(text_, ' ');
  }

  Value sum() {
    Value total = product();
    while (text_[at_] == '+' || text_[at_] == '-') text_[at_++] == '+' ? total += product() : total -= product();
    return total;
  }

 private:
  bool eat(char c) {
    const bool found = text_[at_] == c;
    at_ += found;
    return found;
  }

  Value product() {
    Value total = power();
    while (text_[at_] == '*' || text_[at_] == '/') text_[at_++] == '*' ? total *= power() : total /= power();
    return total;
  }

  Value power() {
    if (eat('-')) return -power();
    const Value base = atom();
    return eat('^') ? pow(base, power()) : base;
  }

  Value atom() {
    const std::size_t start = at_;
    while (std::isalnum(text_[at_]) || text_[at_] == '.') ++at_;
    const std::string word = text_.substr(start, at_ - start);
    if (!eat('(')) return word == "pi" ? std::numbers::pi : std::isalpha(word[0]) ? lookup_(word) : std::stod(word);
    static const std::map<std::string, Value (*)(Value)> functions{{"exp", exp}, {"log", log},   {"sin", sin},
                                                                   {"cos", cos}, {"atan", atan}, {"arctan", atan}};
    const Value inside = sum();
    eat(')');
    return word.empty() ? inside : functions.at(word)(inside);
  }

  std::string text_;
  std::function<Value(const std::string&)> lookup_;
  std::size_t at_ = 0;
};

/// Of the worst number; NIST certifies 11 digits for nonlinear problems and 15 for linear ones.
double digits(const Numbers& found, const Numbers& certified, double most) {
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double error = std::abs(found[i] - certified[i]) / (certified[i] == 0 ? 1 : std::abs(certified[i]));
    most = std::isnan(error) ? 0 : std::clamp(-std::log10(error), 0.0, most);
  }
  return most;
}

struct Problem {
  Problem(const json& about, const std::string& folder)
      : about(about), table(read_csv(folder + "/" + about["file"].get<std::string>())) {
    for (const json& name : about["parameters"]) parameters.emplace_back(0.0, name);
  }

  Value side(bool right) const {
    const std::string formula = about["formula"];
    const auto lookup = [&](const std::string& name) {
      const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
      return parameter == parameters.end() ? table[name] : parameter->value();
    };
    return Formula(right ? formula.substr(formula.find('=') + 1) : formula.substr(0, formula.find('=')), lookup).sum();
  }

  Fit fit_from(const Numbers& start) const {
    for (std::size_t i = 0; i < start.size(); ++i) parameters[i].assign(start[i]);
    return least_squares([&] { return side(true) - side(false); }, parameters, {.throw_on_failure = false});
  }

  bool check_linear() const {
    const bool intercept = parameters[0].name() == "b0";
    std::vector<Value> columns;
    for (std::size_t i = intercept; i < parameters.size(); ++i) columns.push_back(jacobian(side(true), parameters[i]));
    const LinearRegression line = LinearRegression({intercept}).fit(stack(columns, 1), table["y"]);
    Numbers values = line.weights(), errors = line.standard_errors();
    if (intercept) {
      values.insert(values.begin(), line.intercept()), errors.insert(errors.begin(), line.intercept_standard_error());
    }
    const double reached = digits(values, about["certified"], 15);
    std::print("{:10} linear   {:5.1f} digits, errors {:4.1f}\n", about["name"].get<std::string>(), reached,
               digits(errors, about["certified_sd"], 15));
    return reached >= (about["name"] == "Filip" ? 6.5 : about["name"] == "Wampler5" ? 5 : 7);
  }

  json about;
  Table table;
  std::vector<Parameter> parameters;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw Error("usage: check_nist FOLDER [SPREAD]");
  int linear_short = 0, starts = 0, solved = 0, good_errors = 0, others = 0, others_solved = 0, others_refused = 0;
  double total = 0;
  const Random rng;
  for (const json& about : json::parse(std::ifstream(std::string(argv[1]) + "/problems.json"))) {
    const Problem problem(about, argv[1]);
    if (about["kind"] == "linear") {
      linear_short += !problem.check_linear();
      continue;
    }
    for (const char* key : {"start1", "start2"}) {
      const Fit fit = problem.fit_from(about[key]);
      const double reached = digits(fit.values, about["certified"], 11),
                   errors = digits(fit.standard_errors, about["certified_sd"], 11);
      ++starts, solved += fit.converged && reached >= 6, good_errors += errors >= 4, total += reached;
      std::print("{:10} {}   {:5.1f} digits, errors {:4.1f}, {:4} iterations: {}\n", about["name"].get<std::string>(),
                 key, reached, errors, fit.iterations, fit.reason);
      for (int i = 0; argc > 2 && i < 10; ++i, ++others) {
        const Value start = array(about[key].get<Numbers>());
        const Fit other =
            problem.fit_from((start * (1 + std::stod(argv[2]) * (2 * rng.uniform(start.shape()) - 1))).to_vector());
        const bool least = other.loss <= fit.loss * (1 + 1e-6) + 1e-22;  // terms that trade places are as good
        others_solved += other.converged && least, others_refused += !other.converged;
        if (!least || !other.converged) {
          std::print("    a start nearby ends at {:g}, not {:g}: {}\n", other.loss, fit.loss, other.reason);
        }
      }
    }
  }
  std::print(
      "{} of {} starts reach 6 digits, {:.2f} on average; {} reach 4 in the errors; {} linear problems fall short\n",
      solved, starts, total / starts, good_errors, linear_short);
  if (others > 0) {
    std::print("{} of {} other starts reach the least loss; {} say that they did not converge\n", others_solved, others,
               others_refused);
  }
  return solved == starts && total / starts >= 9.5 && good_errors >= 52 && linear_short == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
