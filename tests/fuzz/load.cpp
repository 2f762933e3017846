// Any file either loads, or gives an Error and leaves the model as it was.
#include <unistd.h>

#include <backflow/backflow.hpp>
#include <filesystem>
#include <fstream>

using namespace backflow;

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  const std::string name = "backflow-fuzz-" + std::to_string(getpid()) + EXTENSION;
  const std::string path = std::filesystem::temp_directory_path() / name;
  std::ofstream(path, std::ios::binary).write(bytes, static_cast<std::streamsize>(size));
  const Mlp net({2, 1});
  try {
    load(path, net, LoadOptions{.layout = WeightLayout::pytorch});
  } catch (const Error&) {  // The next overload must be tried as well.
  }
  const std::vector<double> before = net.parameters()[0].value().to_vector();
  try {
    if (path.ends_with(".safetensors")) read_tensors(path);
    load_mlp(path, Standardizer());
  } catch (const Error&) {  // The next overload must be tried as well.
  }
  try {
    load(path, net, Adam(net.parameters()), Standardizer(), Columns{{"rooms", "age"}});
  } catch (const Error&) {
    if (net.parameters()[0].value().to_vector() != before) std::abort();
  }
  std::filesystem::remove(path);
  return 0;
}
