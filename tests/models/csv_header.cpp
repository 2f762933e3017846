// A first row that holds numbers becomes the header only if it cannot be mistaken for a record.
#include <format>
#include <random>

#include "../helpers.hpp"

TEST_CASE("years and indices that differ from their columns are a header") {
  CHECK(parse_csv("country,2019,2020\nA,1.5,2\nB,3,4\n").names() ==
        std::vector<std::string>{"country", "2019", "2020"});
  for (const std::string text : {
           "2019,2020\n15,2\n3,4\n",
           "country,2019,2020,2021\nA,1200,1350,1500\nB,3000,2900,3100\n",
           "country,2020,2005,1990\nA,67000000,61000000,58000000\nB,400000,300000,250000\n",
           "Population,,\n\nstate,2019,2020\nA,5,7\nB,6,9\n",
           ",0,1\n0,0.5,1.5\n1,2.5,3.5\n",
           ",0,1\n0,5,6\n1,7,8\n",
           "0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n",
       }) {
    INFO(text);
    CHECK(parse_csv(text).rows() == 2);
  }
}

TEST_CASE("a first row that may be a header or a record is an error, which header resolves") {
  for (const std::string text : {
           "house1,2000\nhouse2,1400\nhouse3,1700\n",
           "house1,2000,2010\nhouse2,1400,1500\nhouse3,1700,900\n",
           "base,2000,2100\nrun1,1500,1700\nrun2,1400,1600\n",
           "control,0,1\nrun1,1,1\nrun2,0,0\n",
           "state,2019\nA,5\nB,6\n",
           "country,2019,2020\nA,1500.5,1600.5\nB,3000.5,3100.5\n",
           "house1,2000,1950\nhouse2,1400.5,1200.5\nhouse3,900.5,1100.5\n",
           "house1,2000,1950\nhouse2,140,120\nhouse3,90,110\n",
           "2000,1990\n2100.5,1995.5\n2050.25,1980.5\n",
           "0 1 2\n0.1 0.995 1.99\n0.2 0.98 1.96\n",
           "bridge,2019,2020,2021\ntunnel,2015,2018,2022\ndam,1999,2004,2011\n",
           "country,2019,2020\nA,1500,1600\nB,3000,3100\n",
           "China,1410,1411\nFiji,1,1\nPeru,33,34\n",
           "sample,400,450\ns1,0.1,0.2\ns2,0.2,0.3\n",
           "0,1\n0.5,1.5\n2.5,3.5\n",
           "1,2,3\n1.5,2.5,4.5\n2.5,3.5,0.5\n",
           "id,1,2,3\nA,4,2,5\nB,1,1,3\n",
       }) {
    INFO(text);
    check_error([&] { parse_csv(text); }, {"line 1", "`header`"});
    CHECK(parse_csv(text, {.header = true}).rows() == 2);
    CHECK(parse_csv(text, {.header = false}).rows() == 3);
  }
  CHECK(parse_csv("x,y,z\n\n0,1,2\n0.1,1.1,2.2\n0.2,1.3,2.5\n").rows() == 3);
  check_error([] { parse_csv("x,y,z\n\n0,1,2\n0.7,1.1,2.2\n0.2,1.3,2.5\n"); }, {"line 3", "`header`"});
  const std::string text = "Source,ONS\n\nstate,2019\nA,5\nB,6\n";
  check_error([&] { parse_csv(text); }, {"line 3", "`skip_lines` to 2", "`header`"});
  check_elements(parse_csv(text, {.header = true, .skip_lines = 2})["2019"], {5, 6});
  check_elements(parse_csv(text, {.header = true})["ONS"], {2019, 5, 6});
}

TEST_CASE("a first row that resembles the others is a record") {
  for (const std::string text :
       {"a,1,10\nb,2,20\nc,5,35\n", "0,0\n0.1,0.2\n0.2,0.5\n", "0,1\n1,2.7\n2,7.4\n", "5.1,3.5,x\n4.9,3,y\n4.7,3.2,z\n",
        "1990,1995\n1991,2001\n2003,1999\n", "Ann,1985\nBob,1990\nCy,1972\n", "1,2,3\n4,5,6\n7,8,9\n", "5\n1.5\n2.5\n",
        "0,100\n0.1,90.5\n0.2,81.9\n"}) {
    INFO(text);
    CHECK(parse_csv(text).rows() == 3);
  }
}

TEST_CASE("a table without a header never loses its first record") {
  std::mt19937 rng(3);
  int read_count = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const int row_count = 3 + trial % 20, column_count = 1 + trial % 3;
    std::string text;
    for (int i = 0; i < row_count; ++i) {
      text += trial % 2 == 0 ? std::format("house{}", i + 1) : std::string(3, 'a' + i);
      for (int j = 0; j < column_count; ++j) {
        text +=
            std::format(",{}{}", i == 0 ? 1800 + rng() % 400 : 500 + rng() % 4000, i > 0 && trial % 5 == 0 ? ".5" : "");
      }
      text += '\n';
    }
    INFO(text);
    try {
      CHECK(parse_csv(text).rows() == row_count);
      ++read_count;
    } catch (const Error& error) {
      CHECK(std::string_view(error.what()).contains("`header`"));
    }
  }
  CHECK(read_count > 50);
}
