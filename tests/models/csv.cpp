#include "../helpers.hpp"

using Names = std::vector<std::string>;

TEST_CASE("a table reads the same however it was saved") {
  for (const std::string text : {
           "x,y\n1.5,10\n-2,20\n3.25,30\n",
           "\xEF\xBB\xBFx,y\r\n1.5,10\r\n-2,20\r\n3.25,30",
           "x,y\r1.5,10\r-2,20\r3.25,30\r",
           "x;y\n1,5;10\n-2;20\n3,25;30\n",
           "sep=;\nx;y\n1,5;10\n-2;20\n3,25;30\n",
           "x\ty\n1,5\t10\n-2\t20\n3,25\t30\n",
           "  x    y\n 1.5  10 \n-2\t20\n3.25 30\n \n",
           "\"x\",\"y\"\n\"1,5\",\"10\"\n\"-2\",\"20\"\n\"3,25\",\"30\"\n",
           "x, y\n+1.5, 1e1\n-2., 20\n 3.25 , 30\n",
           "My data\n\nx,y\n\n1.5,10\n,\n-2,20\n3.25,30\n\n",
           "Report, 2024\n\nx,y\n1.5,10\n-2,20\n3.25,30\n",
           "Report,,\n3,,\nx,y,\n1.5,10,\n-2,20,\n3.25,30,\n",
           "day,x,y\nMon,1.5,10\nTue,\u22122,20\nWed,3.25,30\nTotal,2.75,60\n",
           "x,y\n1.5,10,\n-2,20,\n3.25,30,\n",
           ",x,y\n0,1.5,10\n1,-2,20\n2,3.25,30\n",
           "\"x\" \"y\"\n\"1\" 1.5 10\n\"2\" -2 20\n\"3\" 3.25 30\n",
           "day,x,note,y\n2020-01-01,1.5,\"a, \"\"b\"\"\nc\",10\n2020-01-02,-2,5\" pipe,20\n2020-01-03,3.25,\xE9,30\n",
       }) {
    INFO(text);
    const Table table = parse_csv(text);
    check_elements(table.matrix({"x", "y"}), {1.5, 10, -2, 20, 3.25, 30});
  }
}

TEST_CASE("the columns of a table without a header are numbered") {
  const Table bare = parse_csv("1,,a\n3,4,b\n5,6,c\n");
  CHECK(bare.names() == Names{"1", "2", "3"});
  CHECK(bare.numeric_names() == Names{"1", "2"});
  check_elements(bare["2"], {not_a_number, 4, 6});
  CHECK(parse_csv("1,2\n3,4\n", {.header = true}).rows() == 1);
  check_error([] { parse_csv("1,oops,3\n4,5,6\n7,8,9\n"); }, {"line 1", "header"});
}

TEST_CASE("missing cells are NaN, and rows that have them can be dropped") {
  const Table table = parse_csv("a,b,c\n1,,x\n2,NA,y\n3,NaN,z\n?,4,w\n5,6,v\n");
  check_elements(table["b"], {not_a_number, not_a_number, not_a_number, 4, 6});
  check_elements(table.drop_incomplete()["a"], {5});
  CHECK(table.drop_incomplete({"a"}).rows() == 4);
  CHECK(is_close(correlation(array({1, 2, not_a_number, 3, 9}), array({1, 3, 7, 2, not_a_number})), 0.5));
  CHECK(std::isnan(correlation(array({0.1, 0.1, 0.1}), array({1, 2, 3}))));
}

TEST_CASE("true and false are 1 and 0") {
  for (const std::string text : {"x,ok\n5,true\n6,false\n7,\n", "x;ok\n5;True\n6;False\n7;\n",
                                 "\"x\" \"ok\"\n5 TRUE\n6 \"FALSE\"\n7 NA\n", "ok\ntrue\nfalse\nnull\n"}) {
    INFO(text);
    check_elements(parse_csv(text)["ok"], {1, 0, not_a_number});
  }
  check_elements(parse_csv("a,true\nb,false\nc,true\n")["2"], {1, 0, 1});
  check_elements(parse_csv("true,predicted\n1,0\n0,0\n")["true"], {1, 0});
  check_elements(parse_csv("group,False,True\na,3,4\nb,5,9\n")["True"], {4, 9});
  CHECK(parse_csv("title,sex,x\nTrue,F,1\nHeat,F,2\nTrue Grit,M,4\n").numeric_names() == Names{"x"});
  check_error([] { parse_csv("ok,x\ntrue,1\nfalse,2\nmaybe,5\n")["ok"]; }, {"line 4", "maybe"});
}

TEST_CASE("a cell that is not a number is an error when its column is used") {
  const std::string text = "a,b\n1,2\n\n3,oops\n5,6\n";
  const Table table = parse_csv(text, {}, "file.csv");
  check_elements(table["a"], {1, 3, 5});
  check_error([&] { table["b"]; }, {"file.csv", "line 4", "column 2", "oops"});
  check_elements(parse_csv(text, {.missing = {"oops"}})["b"], {2, not_a_number, 6});
  check_error([] { parse_csv("a,b\n1,oops\n3,4\n5,6\n")["b"]; }, {"line 2"});
  check_error([] { parse_csv("a,b\n1,2.5\n3,\"4,5\"\n5,6.5\n")["b"]; }, {"line 3", "decimal mark"});
}

TEST_CASE("each column keeps its own decimal mark, and what only starts as a number is none") {
  const Table table = parse_csv("a;b;c;d;e\n1,5;2.5;1e-3;1;1\n3,5;4.5;-inf;1e999;2-3\n5,5;\"6.5\";1E+2;3;4\n");
  check_elements(table.matrix({"a", "b"}), {1.5, 2.5, 3.5, 4.5, 5.5, 6.5});
  check_elements(table["c"], {0.001, -inf, 100});
  check_error([&] { table["d"]; }, {"line 3", "1e999"});
  check_error([&] { table["e"]; }, {"line 3", "2-3"});
}

TEST_CASE("a number that could be read two ways needs an option") {
  const std::string text = "a,b\n1,\"1,234\"\n2,56\n";
  check_error([&] { parse_csv(text)["b"]; }, {"line 2", "1,234", "decimal"});
  check_elements(parse_csv(text, {.decimal = '.'})["b"], {1234, 56});
  check_elements(parse_csv(text, {.decimal = ','})["b"], {1.234, 56});
  check_elements(parse_csv("a;b\n0,5;1,234\n2;56\n")["b"], {1.234, 56});
  check_elements(parse_csv("a;b\n1;1.234\n2;1.000,5\n")["b"], {1234, 1000.5});
  check_error([] { parse_csv("a;b\n0,5;1.234\n2;56\n")["b"]; }, {"1.234", "decimal"});
  check_elements(parse_csv("a;b\n1;1 234,5\n2;12\u00A0000\n")["b"], {1234.5, 12000});
  check_error([] { parse_csv("a\n1,5\n2,5\n"); }, {"separator"});
}

TEST_CASE("runs of integers end where something else begins") {
  const Table table = parse_csv("a,b,c,d,e,f\n1,007,4294967296,2,3.5,0\n1,2,-3,4,5e1,6\n1,2, 3,4,,6\n");
  CHECK(table.matrix({"a", "b", "c", "d", "f"}).to_vector() ==
        std::vector<double>{1, 7, 4294967296, 2, 0, 1, 2, -3, 4, 6, 1, 2, 3, 4, 6});
  check_elements(table.drop_incomplete()["e"], {3.5, 50});
}

TEST_CASE("a large table reads the same on any number of threads") {
  constexpr int rows = 30'000;
  for (const std::string end : {";x\n", ";x\r\n\r\n", ";\"\n1;2;3;4\n\"\n"}) {
    std::string text = "name;i;thousands;stray;note\n";
    std::vector<double> counts;
    for (int i = 0; i < rows; ++i) {
      text += (i == rows / 2 - 1000 ? "5\" pipe;" : "row;") + std::to_string(i) + ";2.000;" +
              (i == rows - 2 ? "oops" : "1") + end;
      counts.push_back(i);
    }
    text += "Total;" + std::to_string(rows / 2 * (rows - 1)) + ";;;\n";
    const std::string line = "line " + std::to_string(2 + (rows - 2) * std::ranges::count(end, '\n')) + ",";
    for (const int threads : {1, 2, 3}) {
      set_threads(threads);
      const Table table = parse_csv(text, {.decimal = ','});
      CHECK(table["i"].to_vector() == counts);
      CHECK(table["thousands"].to_vector() == std::vector<double>(rows, 2000));
      check_error([&] { table["stray"]; }, {line, "oops"});
    }
  }
}

TEST_CASE("broken files are errors that say where") {
  check_error([] { read_csv("no/such/file.csv"); }, {"no/such/file.csv", "No such file"});
  check_error([] { parse_csv("a,b,c\n1,2,3\n4,5\n6,7,8\n"); }, {"line 3", "2 cells", "3 columns"});
  check_error([] { parse_csv("a,b\n1,2\n3,4,5\n6,7\n"); }, {"line 3", "3 cells"});
  check_error([] { parse_csv("a,b,c\n1,2\n4,5,6\n6,7,8\n"); }, {"line 2"});
  check_error([] { parse_csv("1,2\n4,5,6\n6,7,8\n"); }, {"line 1"});
  check_error([] { parse_csv("a,b\n1,2\n3,\"4\n5,6\n"); }, {"line 3", "quote"});
  check_error(
      [] {
        parse_csv(
            std::string("\xFF\xFE"
                        "a\0,\0",
                        6));
      },
      {"UTF-16"});
  check_error([] { parse_csv("\n\n"); }, {"empty"});
  check_error([] { parse_csv("a,b\n1," + std::string(2 << 20, '7')); }, {"limit"});
  check_error([] { parse_csv(std::string(200'000, ',') + "1", {.separator = ','}); }, {"limit"});
}

TEST_CASE("columns are found by name, in any case, or by position") {
  const Table table = parse_csv("Rooms,age,AGE,2nd\n1,2,3,4\n");
  CHECK(table["rooms"].item() == 1);
  CHECK(table["AGE"].item() == 3);
  CHECK(table["2"].item() == 2);
  check_error([&] { table["Age"]; }, {"2, 3", "position"});
  check_error([&] { table["price"]; }, {"price", "\"Rooms\", \"age\""});
  for (const std::string name : {"0", "5", "-1", ""}) check_error([&] { table[name]; }, {"no column"});
}

TEST_CASE("a position applies only where no name is a number") {
  for (const std::string header : {"0,1,2", "a,b,2019", "a,0.5,c", "-1,b,c"}) {
    const Table table = parse_csv(header + "\n0.5,1.5,2.5\n", {.header = true});
    check_error([&] { table["3"]; }, {"no column \"3\"", "position"});
  }
  const Table table = parse_csv("Rooms,age,AGE,1\n1,2,3,4\n");
  CHECK(table["1"].item() == 4);
  check_error([&] { table["Age"]; }, {"2, 3", "column(index)"});
  CHECK(table.column(1).item() == 2);
  check_elements(parse_csv("7,5,9\n8,4,6\n").matrix({"3", "1"}), {9, 7, 6, 8});
}

TEST_CASE("a boolean among numbers is an error when its column is used") {
  const std::string text = "x,y\n1.5,1\n2.5,2\nFALSE,3\n4.5,4\n";
  check_error([&] { parse_csv(text)["x"]; }, {"line 4", "FALSE", "`missing`"});
  check_elements(parse_csv(text, {.missing = {"FALSE"}})["x"], {1.5, 2.5, not_a_number, 4.5});
}
