#include "helpers.hpp"

#include <pthread.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

bool is_close(double actual, double expected, double tolerance, double floor) {
  if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= tolerance * (std::abs(expected) + floor);
}

void check_elements(const Value& actual, const Elements& expected, double tolerance, double floor) {
  const Elements elements = actual.to_vector();
  REQUIRE(elements.size() == expected.size());
  std::size_t i = 0;
  while (i < elements.size() && is_close(elements[i], expected[i], tolerance, floor)) ++i;
  std::ostringstream difference;
  difference.precision(17);
  if (i < elements.size()) difference << "element " << i << " is " << elements[i] << ", not " << expected[i];
  CHECK_MESSAGE(i == elements.size(), difference.str());
}

bool have_same_bits(const Value& a, const Value& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype()) return false;
  return dispatch_dtype(a.dtype(), [&]<class T>(T) {
    return std::ranges::equal(std::as_bytes(a.elements<T>()), std::as_bytes(b.elements<T>()));
  });
}

double get_element(const Value& x, Index i) {
  return x.dtype() == Dtype::f64 ? x.elements<double>()[i] : x.elements<float>()[i];
}

void check_error(const std::function<void()>& f, const std::vector<std::string>& substrings) {
  std::string message = "(nothing was thrown)";
  try {
    f();
  } catch (const Error& error) {
    message = error.what();
  }
  for (const std::string& substring : substrings) {
    CHECK_MESSAGE(message.find(substring) != std::string::npos, substring, " is not in: ", message);
  }
}

void run_on_small_stack(const std::function<void()>& f) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_t thread{};
  const auto run_task = [](void* erased) -> void* {
    (*static_cast<std::function<void()>*>(erased))();
    return nullptr;
  };
  std::function<void()> task = f;
  REQUIRE(pthread_create(&thread, &attributes, run_task, &task) == 0);
  pthread_join(thread, nullptr);
}

Values compute_value_and_gradients(const Function& f, const Values& xs, bool compiled, bool second_order) {
  std::vector<Parameter> parameters;
  for (const Value& x : xs) parameters.emplace_back(x);
  const auto compute_results = [&] {
    Values results{f({parameters.begin(), parameters.end()})};
    for (const Value& g : grad(sum(results[0]), parameters)) results.push_back(g);
    for (const Value& g : second_order ? grad(sum(results[1]), parameters) : Values()) results.push_back(g);
    return results;
  };
  return compiled ? compile(compute_results)() : compute_results();
}

TemporaryFile::TemporaryFile(const std::string& name, const std::string& text)
    : directory(std::filesystem::temp_directory_path() / "backflow-XXXXXX") {
  REQUIRE(mkdtemp(directory.data()) != nullptr);
  path = directory + '/' + name;
  if (!text.empty()) write(text);
}

TemporaryFile::~TemporaryFile() {
  std::error_code ignored;
  std::filesystem::remove_all(directory, ignored);
}

std::string TemporaryFile::read() const { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }
void TemporaryFile::write(const std::string& text) const { std::ofstream(path, std::ios::binary) << text; }

const Table& get_housing_table() {
  static const Table table = read_csv(BOSTON_CSV);
  return table;
}
