// No row is dropped or invented in silence.
#include <format>

#include "../helpers.hpp"

TEST_CASE("first rows with gaps or words are kept, or rejected") {
  check_error([] { parse_csv("2024-01-01,\n2024-01-02,5\n2024-01-03,7\n"); }, {"line 1", "`header`"});
  check_elements(parse_csv("2024-01-01,\n2024-01-02,5\n2024-01-03,7\n", {.header = false})["2"], {not_a_number, 5, 7});
  check_elements(parse_csv("a,b\n1, 2,\n3, 4\n5, 6\n")["b"], {2, 4, 6});
  const std::string later = "name,x,y\n\na,tbd,tbd\nb,1,2\nc,3,4\n";
  check_error([&] { parse_csv(later); }, {"line 3", "`missing`"});
  check_elements(parse_csv(later, {.missing = {"tbd"}})["x"], {not_a_number, 1, 3});
  check_elements(parse_csv("v\n1.5\n\"\"\n2.5\n")["v"], {1.5, not_a_number, 2.5});
}

TEST_CASE("a spreadsheet's error value does not start a comment") {
  for (const std::string value : {"#DIV/0!", "#NAME?", "#REF!"}) {
    INFO(value);
    check_error([&] { parse_csv(value + ",3.5,1\n4.9,3,4\n6.7,3.2,2\n"); }, {"line 1", "`header`"});
    check_elements(parse_csv(value + ",3.5\n4.9,3\n6.7,3.2\n", {.header = false})["2"], {3.5, 3, 3.2});
    CHECK(parse_csv(std::format("x,y\n4.9,3\n6.7,3.2\n{0},{0}", value)).rows() == 3);
  }
  CHECK(parse_csv("x,y\n4.9,3\n6.7,3.2\n***,***\n").rows() == 3);
}

TEST_CASE("ordinary words for a missing cell, a commented header and a row of units") {
  CHECK(sum(is_nan(parse_csv("a,b\n1,N/A\n2,n/a\n3,#N/A\n4,null\n9,1\n")["b"])).item() == 4);
  for (const std::string text : {"# x y\n1 2\n3 4\n", "# made by a script\n# x y\n1 2\n3 4\n", "# x,y\n1,2\n3,4\n"}) {
    INFO(text);
    check_elements(parse_csv(text).matrix({"x", "y"}), {1, 2, 3, 4});
  }
  const std::string units = "t,n,v\ns,,m/s\n1,2,3\n4,5,6\n";
  check_error([&] { parse_csv(units); }, {"line 2", "units_row"});
  check_elements(parse_csv(units, {.units_row = true})["n"], {2, 5});
}

TEST_CASE("a column in which every number has decimals is read beside integers") {
  for (const char separator : {'\t', '|', ' ', ','}) {
    for (const std::string last : {"3.456", "0.000", "1.0", "12.50", "1234.000"}) {
      std::string text = "id,x,n\n1,1.234,950\n2,2.345,12\n4," + last + ",7\n";
      std::ranges::replace(text, ',', separator);
      INFO(text);
      check_elements(parse_csv(text)["x"], {1.234, 2.345, std::stod(last)});
    }
  }
}

TEST_CASE("a mark before three digits is ambiguous in a file that may group thousands") {
  for (const std::string text : {"a;b\n1;1.234\n2;2.345\n", "a\tb\n1\t1,234\n2\t2,345\n",
                                 "a\tb\n950\t1.234\n1.200\t2.345\n", "a\tb\n0,5\t1.234\n2\t2.345\n"}) {
    INFO(text);
    check_error([&] { parse_csv(text)["b"]; }, {"line 2", "`decimal`"});
  }
  const std::string text = "Jahr\tUmsatz\n2019\t950\n2020\t1.200\n2021\t12.500\n";
  check_error([&] { parse_csv(text)["Umsatz"]; }, {"1.200", "`decimal`"});
  check_elements(parse_csv(text, {.decimal = ','})["Umsatz"], {950, 1200, 12500});
}

TEST_CASE("names follow rows, and not arithmetic") {
  const Standardizer price(get_housing_table()["MEDV"]);
  CHECK(price(get_housing_table()["RM"] * 9.1 - 34.7).size() == 506);
  check_error([&] { price(get_housing_table()["RM"]); }, {"fitted on the columns"});
  const Value order = Random().permutation(506);
  const LinearRegression model = LinearRegression().fit(take(get_housing_table().matrix({"RM", "AGE"}), order),
                                                        take(get_housing_table()["MEDV"], order));
  check_error([&] { model.predict(get_housing_table().matrix({"AGE", "RM"})); }, {"fitted on the columns"});
  check_error([&] { model.predict(2 * get_housing_table().matrix({"AGE", "RM"})); }, {"fitted on the columns"});
}
