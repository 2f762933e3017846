#include <filesystem>
#include <nlohmann/json.hpp>

#include "../helpers.hpp"

using nlohmann::json;

TEST_CASE("JSON has every node in order, with values and gradients that round-trip exactly") {
  const Parameter k(0.1, "k");
  const Value loss = sum(square((k * array({1, 2, 3, 4}, {2, 2})).named("scaled")));
  const TemporaryFile file("graph.json");
  dump(loss, file.path);
  const json graph = json::parse(file.read()), &nodes = graph["nodes"];
  CHECK(graph == to_json(loss));
  CHECK(graph["format"] == "backflow-graph");
  CHECK(graph["version"] == 1);
  CHECK(graph["output"] == 5);
  CHECK(nodes[0] == json{{"id", 0},
                         {"op", "parameter"},
                         {"name", "k"},
                         {"inputs", json::array()},
                         {"shape", json::array()},
                         {"dtype", "f64"},
                         {"value", 0.1},
                         {"grad", nodes[0]["grad"]}});
  CHECK(is_close(nodes[0]["grad"], 6));
  CHECK(nodes[2]["inputs"] == json{0, 1});
  CHECK(nodes[3]["name"] == "scaled");
  CHECK(nodes[3]["value"] == json{{0.1, 0.2}, {0.1 * 3, 0.4}});
  CHECK(nodes[4]["grad"] == json{{1, 1}, {1, 1}});
  check_error([&] { k.grad(); }, {"no gradient yet"});  // dump does not store gradients.
}

TEST_CASE("JSON stays strict, and summarizes large tensors") {
  CHECK(to_json(array({not_a_number, inf, -inf}))["nodes"][0]["value"] == json{"NaN", "Infinity", "-Infinity"});
  const Value large = concat({zeros({1000}), array({3, -4, inf})});
  const json node = to_json(large)["nodes"].back();
  CHECK(node["value"] == json{{"min", -4}, {"max", 3}, {"mean", -1.0 / 1002}, {"norm", 5}, {"non_finite", 1}});
  CHECK(node["grad"].is_null());
  CHECK(to_json(large, {.max_elements = 2000})["nodes"].back()["value"].size() == 1003);
}

TEST_CASE("flows and scopes are in the JSON") {
  const Parameter a(3.0);
  const Scope outer("outer"), inner("inner");
  const json node = to_json(a * (a + 1), {.flows = true})["nodes"].back();
  CHECK(node["flows"] == json{4, 3});
  CHECK(node["scope"] == "outer/inner");
}

TEST_CASE("markup and invalid UTF-8 in a name are escaped") {
  const std::string name = "</script><b>\"\\";
  const Value y = Value(1).named(name) + Value(2).named("\xFF\n");
  CHECK(to_json(y)["nodes"][1]["name"] == name);
  CHECK(to_html(y).find("</script><b>") == std::string::npos);
  const TemporaryFile file("graph.dot");
  dump(y, file.path);
  CHECK(file.read().find(R"(label="</script><b>\"\\\nvalue 1)") != std::string::npos);
}

TEST_CASE("a dump that cannot be written is an error") {
  check_error([] { dump(1, "graph.png"); }, {"graph.png", ".json, .dot or .html"});
  const TemporaryFile file("missing/graph.json");
  check_error([&] { dump(1, file.path); }, {"cannot write", "missing/graph.json"});
  CHECK(std::filesystem::is_empty(file.directory));
}

TEST_CASE("summary is an aligned table, also of a gradient's graph") {
  const Parameter w(3.0, "w");
  CHECK(summary(square(w)) ==
        "node  op         inputs  shape  value  gradient\n"
        "0 w   parameter          []     3      6\n"
        "1     square     0       []     9      1\n");
  CHECK(to_json(grad(square(w), {w})[0])["nodes"].back()["value"] == 6);
}

TEST_CASE("first_non_finite names the node, its op and its input") {
  const Parameter x(array({3, 1}), "x");
  const Value data = array({not_a_number, 1}), masked = where(is_nan(data), 0, data);
  const auto loss = [&] { return sum(masked + exp(log((x - 2).named("shifted")).named("logs"))); };
  const std::vector<std::string> substrings{"log \"logs\"", "NaN", "element 1", "-1", "shifted"};
  check_error([&] { throw Error(first_non_finite(loss()).value_or(NonFinite()).message); }, substrings);
  CHECK_FALSE(first_non_finite(sum(x)));
  const Sgd sgd({x});
  check_error([&] { sgd.step(loss()); }, substrings);
  check_error([&] { compile([&] { sgd.step(loss()); })(); }, substrings);
  check_elements(x, {3, 1});
}
