// Any text either gives a table whose columns can be used or say why not, or an Error.
#include <backflow/backflow.hpp>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) try {
  const backflow::Table table = backflow::parse_csv({bytes, size});
  if (table.drop_incomplete().rows() > table.rows()) std::abort();
  return 0;
} catch (const backflow::Error&) {
  return 0;
}
