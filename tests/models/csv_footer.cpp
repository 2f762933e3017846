// Totals and notes are dropped, and records never are.
#include <format>
#include <random>

#include "../helpers.hpp"

TEST_CASE("a total with its footer, and text that cannot be a record, are dropped") {
  for (const std::string footer :
       {"Total,6,60\nSource: ONS,,\n", "Total,6,60\nAverage,2,20\n", "Summe,6,60\n", "TOTAL:,6,60\n",
        "\nSource: ONS, 2020\n", "* provisional\n", "Figures are rounded\n", "Total,,60\nMin,1,10\nMax,3,30\n",
        "Total,6,60\nEND\nchecked,by,me\n", "Notes:\nFigures are rounded, and provisional\n", "```\n"}) {
    INFO(footer);
    check_elements(parse_csv("name,x,y\na,1,10\nb,2,20\nc,3,30\n" + footer).matrix({"x", "y"}), {1, 10, 2, 20, 3, 30});
  }
  check_elements(parse_csv("x,name,y\n1,a,10\n2,b,20\n3,c,30\n6,Total,60\n")["x"], {1, 2, 3});
  check_elements(parse_csv("year,y\n2019,10\n2020,25\nTotal,35\n")["year"], {2019, 2020});
  check_elements(parse_csv("year,y\n2019,10\n2020,25\nSource: ONS,\n")["year"], {2019, 2020});
  check_elements(parse_csv("y\n10\n25\nSource: ONS\n")["y"], {10, 25});
  check_elements(parse_csv("n,y\na,\"200,000\"\nb,\"800,000\"\nTotal,\"1,000,000\"\n")["y"], {2e5, 8e5});
  check_elements(parse_csv("firm,y\nTotalEnergies,4\nBP,5\nTotal,9\n")["y"], {4, 5});
}

TEST_CASE("a total matches to its printed precision, and its terms may be rounded") {
  for (const std::string rows :
       {"a,33\nb,33\nc,33\nTotal,100\n", "a,0.33\nb,0.33\nc,0.33\nTotal,1.00\n", "a,1.25\nb,2.5\nc,3.5\nTotal,7\n",
        "a,0.1\nb,0.2\nc,-0.3\nTotal,0\n", "a,1210\nb,2320\nc,3480\nTotal,7.0e3\n"}) {
    INFO(rows);
    CHECK(parse_csv("name,x\n" + rows).rows() == 3);
  }
  std::mt19937 rng(1);
  for (int trial = 0; trial < 200; ++trial) {
    const int row_count = 5 + trial, precision = trial % 4;
    std::string text = "name,x\n";
    double total = 0;
    for (int i = 0; i < row_count; ++i) {
      const double term = std::uniform_real_distribution(50.0, 500.0)(rng);
      text += std::format("item,{:.{}f}\n", term, precision);
      total += term;
    }
    INFO(text);
    CHECK(parse_csv(text + std::format("Total,{:.{}f}\n", total, precision)).rows() == row_count);
    check_error([&] { parse_csv(text + std::format("Total,{:.{}f}\n", 1.02 * total, precision)); }, {"`footer_rows`"});
  }
}

TEST_CASE("the label or the sums alone are an error, which footer_rows resolves") {
  for (const std::string text : {
           "name,x\na,1\nb,2\nc,4\nYhteensä,7\n",
           "x,y\n1,5\n2,7\n4,1\n7,13\n",
           "name,x,y\na,1,10\nb,2,20\nc,3,30\n,6,60\n",
           "name,x\na,10.1\nb,20.2\nc,35.3\nAll,65.7\n",
           "name,x\nTotal,1\nb,2\nc,4\nTotal,7\n",
           "firm,x\nBP,1\nShell,2\nEni,9\nTotal,7\n",
           "name,x,y\na,1,10\nb,2,20\nc,3,30\nTotal,6,61\n",
           "name,x\na,1\nb,2\nc,inf\nTotal,3\n",
           "pooling,won\ncls,0\nmean,1\nmax,0\nsum,1\n",
       }) {
    INFO(text);
    check_error([&] { parse_csv(text); }, {"line 5", "`footer_rows` to 1", "or to 0"});
    CHECK(parse_csv(text, {.footer_rows = 0}).rows() == 4);
    CHECK(parse_csv(text, {.footer_rows = 1}).rows() == 3);
  }
  check_error([] { parse_csv("n,x\na,1\nb,2\nc,4\n,7\nSource: ONS\n"); }, {"line 5", "`footer_rows` to 2", "or to 1"});
}

TEST_CASE("a total in the middle of a table is an error") {
  for (const std::string rows : {"Subtotal,7\nd,9\n", "Total,7\nd,9\ne,4\nf,1\ng,8\n"}) {
    INFO(rows);
    check_error([&] { parse_csv("n,x\na,1\nb,2\nc,4\n" + rows); }, {"line 5", "`footer_rows`"});
  }
}

TEST_CASE("a last record is kept whatever its label, and a truncated one is an error") {
  const std::string text = "title,year,score\nAlien,1979,8.5\nHeat,1995,8.3\n";
  for (const std::string record : {"Dune: Part Three,,", "Max,,", "New York,,", "Average,1987,8.4", "(500) Days,,",
                                   "*batteries not included,,", "It Ends with Us.,,", "Total Recall,1990,7.5"}) {
    INFO(record);
    CHECK(parse_csv(text + record).rows() == 3);
  }
  check_elements(parse_csv("name,age\nAnn,31\nBob,45\nMax,\n")["age"], {31, 45, not_a_number});
  for (const std::string record : {"Max", "Max,1999", "Dune: Part Three,2026"}) {
    INFO(record);
    check_error([&] { parse_csv(text + record); }, {"line 4", "`footer_rows`"});
  }
  check_error([] { parse_csv("x\n1\n2\nnot measured\n")["x"]; }, {"line 4", "`missing`"});
}

TEST_CASE("records that resemble sums by coincidence are kept") {
  for (const std::string text : {"season,x\nwinter,1\nspring,2\nsummer,3\n", "firm,x\nBP,1\nShell,2\nTotalEnergies,3\n",
                                 "name,x,y\na,1,10\nb,2,20\nc,3,30\n", "firm,x\nBP,1\nTotal,5\nEni,2\n"}) {
    INFO(text);
    CHECK(parse_csv(text).rows() == 3);
  }
  CHECK(parse_csv("x,y,z\n1,5,2\n2,7,2\n4,1,2\n7,13,5\n").rows() == 4);
  for (const double first : {1.0, 0.25, 0.1, 3.0, 1000.0}) {
    for (const int ratio : {2, 3, 10}) {
      std::string text = "size\n";
      for (int row_count = 1; row_count <= 12; ++row_count) {
        text += std::format("{:.15g}\n", first * std::pow(ratio, row_count - 1));
        INFO(text);
        CHECK(parse_csv(text).rows() == row_count);
      }
    }
  }
}

TEST_CASE("categories named after statistics are records") {
  CHECK(parse_csv("lr,pooling,accuracy\n0.1,cls,0.81\n0.01,cls,0.85\n0.001,cls,0.83\n0.1,mean,0.82\n0.01,mean,0.86\n"
                  "0.001,mean,0.84\n0.1,max,0.8\n0.01,max,0.84\n0.001,max,0.82\n")
            .rows() == 9);
  std::mt19937 rng(2);
  for (const std::string category : {"Average", "mean", "max", "Total", "sum"}) {
    const std::array<std::string, 3> categories{category, "Good", "Poor"};
    for (int trial = 0; trial < 200; ++trial) {
      const int row_count = 4 + trial % 60;
      std::string text = trial % 2 == 0 ? "rating,passed,score\n" : "rating,passed\n";
      Elements expected;
      for (int i = 0; i < row_count; ++i) {
        expected.push_back(rng() % 2);
        text += std::format("{},{}", categories[i == 1 || i == row_count - 1 ? 0 : rng() % 3], expected.back());
        text += trial % 2 == 0 ? std::format(",{}\n", 50 + rng() % 50) : "\n";
      }
      INFO(text);
      CHECK(parse_csv(text)["passed"].to_vector() == expected);
    }
  }
}

TEST_CASE("a last row that may be a damaged record, or records after a one-digit sum, are errors") {
  for (const std::string last : {"\nSan Jose, CA,5,6\n", "\nNew York,5\n", "2020-01-01 12:00\n", "John Smith,Paris\n",
                                 "#1 Hit, The,5,6\n", "*NSYNC, The,5,6\n", "sum,6,6\nattn,4,9\nlast,2,8\n"}) {
    INFO(last);
    check_error([&] { parse_csv("name,x,y\na,1,3\nb,2,1\nc,3,2\n" + last); }, {"footer_rows"});
  }
}
