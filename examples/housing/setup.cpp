#include "setup.hpp"

#include <format>
#include <print>

#include <CLI/CLI.hpp>
#include <cmath>

#include "embedded.hpp"

namespace {

struct Arguments {
  std::string file, x, y, out = "out";
  double at = NAN;
  std::uint64_t seed = 0;
  bf::CsvOptions csv;
};

Arguments parse(int argc, char** argv) {
  Arguments given;
  std::string separator, decimal, header;
  CLI::App app(
      "A first lesson in machine learning: predict one column of a table from another, by looking it up, by\n"
      "neighbours, by guessing and by gradient descent. With no FILE, it predicts Boston house prices from rooms.\n"
      "It writes report.html, graph.json and summary.json.\n",
      "housing");
  app.add_option("FILE", given.file, "Your own table, as CSV or the like");
  app.add_option("--x", given.x, "The column to predict from: its name in any case, or its number from 1")
      ->type_name("COLUMN");
  app.add_option("--y", given.y, "The column to predict; rows that lack x or y are left out")->type_name("COLUMN");
  app.add_option("--at", given.at, "The x to predict at (default: 6 rooms, or else the median)")->type_name("VALUE");
  app.add_option("--out", given.out, "The folder to write to")->type_name("DIR")->capture_default_str();
  app.add_option("--seed", given.seed, "For the random guesses and the network")->type_name("N")->capture_default_str();
  const std::string settling = "Options for a file that could be read two ways";
  app.add_option("--separator", separator, "Between cells: , ; | tab, or ' ' for any run of spaces")
      ->check(CLI::IsMember({",", ";", "|", " ", "tab"}).description(""))
      ->group(settling);
  app.add_option("--decimal", decimal, "The decimal mark, . or ,; the other may group thousands")
      ->check(CLI::IsMember({".", ","}).description(""))
      ->group(settling);
  app.add_option("--header", header, "Whether the first row holds names")
      ->check(CLI::IsMember({"yes", "no"}))
      ->group(settling);
  app.add_option("--skip-lines,--skip_lines", given.csv.skip_lines, "Lines to pass over at the top")->group(settling);
  app.add_option("--missing", given.csv.missing, "A word for a missing cell, besides NA, N/A, NaN, null and ?")
      ->allow_extra_args(false)
      ->group(settling);
  app.add_flag("--units-row,--units_row", given.csv.units_row, "The row under the header holds units")->group(settling);
  app.add_option("--footer-rows,--footer_rows", given.csv.footer_rows, "Rows of totals or notes at the end")
      ->group(settling);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  if (app.count("--at") > 0 && !std::isfinite(given.at)) throw bf::Error("--at must be a finite number");
  given.csv.separator = separator == "tab" ? '\t' : separator[0];
  given.csv.decimal = decimal[0];
  if (!header.empty()) given.csv.header = header == "yes";
  return given;
}

double median(const bf::Value& x) {
  std::vector<double> numbers = x.to_vector();
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

}  // namespace

std::string in_words(const std::string& name) {
  return name.find_first_not_of("0123456789") == name.npos ? "column " + name : name;
}

Setup read_setup(int argc, char** argv) {
  const Arguments given = parse(argc, argv);
  const bool is_boston = given.file.empty();
  const bf::Table whole = is_boston ? bf::parse_csv(boston_csv) : bf::read_csv(given.file, given.csv);
  if (!is_boston && (given.x.empty() || given.y.empty())) {
    throw bf::Error(std::format("choose two columns with --x and --y; {} has {:n}", given.file, whole.names()));
  }
  const bf::Index x_column = whole.find(given.x.empty() ? "RM" : given.x),
                  y_column = whole.find(given.y.empty() ? "MEDV" : given.y);
  if (x_column == y_column) throw bf::Error("--x and --y are the same column; choose two");
  for (const bf::Index place : {x_column, y_column}) whole.column(place);  // throws unless it holds numbers

  std::vector<std::string> notes;
  std::vector<bf::Table::Column> usable;
  bf::Index x_place = 0, y_place = 0;
  for (bf::Index i = 0; bf::Table::Column column : whole.columns()) {
    if (i == x_column) x_place = std::ssize(usable);
    if (i++ == y_column) y_place = std::ssize(usable);
    const auto same_name = [&](const auto& other) { return other.name == column.name; };
    if (column.name.empty() || std::ranges::count_if(whole.columns(), same_name) > 1) {
      column.name += std::format("{}column {}", column.name.empty() ? "" : ", ", i);
    }
    if (column.fault.empty()) {
      usable.push_back(std::move(column));
    } else {
      notes.push_back(
          std::format("The column {} is left out: {}.", column.name, column.is_text ? "it holds text" : column.fault));
    }
  }
  const std::string x_name = usable[x_place].name, y_name = usable[y_place].name;
  const bf::Table table = bf::Table(usable).drop_incomplete({x_name, y_name});
  if (const bf::Index lost = whole.rows() - table.rows(); lost > 0) {
    notes.push_back(std::format("Left out: {} of the {} rows, for lack of {} or {}.", lost, whole.rows(),
                                in_words(x_name), in_words(y_name)));
  }
  if (table.rows() < 3) {
    throw bf::Error(
        std::format("the lesson needs 3 rows with both {} and {}, but there are {}", x_name, y_name, table.rows()));
  }
  const bf::Value x = table[x_name], y = table[y_name];
  bf::require_examples(x, y, "housing");
  if (min_of(x) == max_of(x)) {
    throw bf::Error(
        std::format("{} is the same in every row, so it cannot predict anything; choose another --x", x_name));
  }

  const bool is_rooms = (x_name == "RM" || x_name == "rm") && min_of(x) <= 6 && max_of(x) >= 6;
  const double at = !std::isnan(given.at) ? given.at : is_rooms ? 6 : median(x);
  return {is_boston ? "the Boston house prices (Harrison and Rubinfeld 1978)" : given.file,
          given.out,
          given.seed,
          is_boston,
          table,
          x_place,
          y_place,
          in_words(x_name),
          in_words(y_name),
          x,
          y,
          at,
          notes};
}
