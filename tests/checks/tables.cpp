// Reads real tables with default options. Usage: check_tables FOLDER, which holds them and expected.json.
#include <format>
#include <print>

#include <backflow/backflow.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

using namespace backflow;
using nlohmann::json;

namespace {

int count_differences(const Table& table, const json& expected) {
  int differences = 0;
  const auto compare = [&](std::string_view what, const json& found, const json& wanted) {
    if (found == wanted ||
        (wanted.is_number_float() && std::abs(found.get<double>() / wanted.get<double>() - 1) < 1e-10))
      return;
    ++differences, std::print("  {}: {}, not {}\n", what, found.dump(), wanted.dump());
  };
  compare("rows", table.rows(), expected["rows"]);
  compare("complete rows", table.drop_incomplete().rows(), expected["complete_rows"]);
  if (expected["header"]) compare("names", table.names(), expected["columns"]);
  std::vector<std::string> text;
  for (Index i = 0; const Table::Column& column : table.columns()) {
    const std::string name = expected["columns"].at(i);
    column.is_text ? text.push_back(name)
                   : compare(name, sum(is_nan(table.column(i))).item(), expected["missing"][name]);
    ++i;
  }
  compare("text columns", text, expected["text_columns"]);

  const json& regression = expected["regression"];
  const std::string x = table.names().at(regression["x_index"]), y = table.names().at(regression["y_index"]);
  const Table used = table.drop_incomplete({x, y});
  const LinearRegression line = LinearRegression().fit(used[x], used[y]);
  const json found{
      {"rows_used", used.rows()}, {"slope", line.weights()[0]}, {"intercept", line.intercept()}, {"mse", line.loss()}};
  for (const auto& item : found.items()) compare(item.key(), item.value(), regression[item.key()]);
  return differences;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: check_tables FOLDER");
  const std::string folder = std::string(argv[1]) + '/';
  const json files = json::parse(std::ifstream(folder + "expected.json"));
  int failures = 0;
  for (const auto& file : files.items()) {
    const int differences = count_differences(read_csv(folder + file.key()), file.value());
    std::print("{}: {}\n", file.key(), differences == 0 ? "matches" : "DIFFERS");
    failures += differences;
  }
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
