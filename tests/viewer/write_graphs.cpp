// Dumps the graphs that viewer.test.mjs opens into the current folder.
#include <backflow/backflow.hpp>

using namespace backflow;

int main() {
  const auto dump_all = [](const Value& value, const std::string& name) {
    for (const char* extension : {".html", ".json", ".dot"}) dump(value, name + extension, {.flows = name == "nan"});
  };
  const Table houses = read_csv(BOSTON_CSV);
  const Value x = houses["RM"], y = houses["MEDV"];
  const Parameter k(0.0, "k"), b(0.0, "b"), a(3.0, "a");
  dump_all(mean(square(k * x + b - y)), "lesson");
  dump_all(mse(reshape(Mlp({2, 10, 10, 1})(houses.matrix({"RM", "LSTAT"})), {-1}), y), "network");
  dump_all(mean(square(k * log(x - 4) + b - y)), "nan");
  dump_all(a * sin(a) + square(a), "shared");
  dump_all(sum(where(k + array({-1, 4}) > 0, sqrt(k + array({-1, 4})), k)), "masked");
  Value weighted = Parameter(0.01 * 41, "rounded") + Parameter(299626.34, "price");
  for (int i = 13; i > 0; --i) weighted += sum(Parameter(arange(900), "w" + std::to_string(i)));
  dump_all(weighted, "weights");
  {
    const Scope scope("<img src=x onerror=alert(1)>");
    dump_all(exp(a.value().named("</script><b>\"\\")), "hostile");
  }
  Value total = 0;
  for (Index i = 0; i < 21'500; ++i) {
    const Value term = square(k * x[i % 506] + b - y[i % 506]);
    total += i == 777 ? term.named("needle") : term;
  }
  dump(total, "large.html");
}
