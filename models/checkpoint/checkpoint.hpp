// Saving and loading, exact to the bit. docs/formats.md describes the files.
//   checkpoint     what a checkpoint holds, and whether it fits the program
//   document       that as a JSON file, with its checksum
//   safetensors    that as a safetensors file
#pragma once

#include <optional>

#include "../data/statistics.hpp"
#include "../layers.hpp"
#include "../optimizers/optimizer.hpp"

namespace backflow {

/// The names of the model's inputs. If both the file and the caller of `load` have them, they must be equal.
struct Columns {
  std::vector<std::string> names;
};

/// How a matrix of a Linear or an Lstm is stored: backflow's is [inputs, outputs], and PyTorch's its transpose.
enum class WeightLayout { backflow, pytorch };

struct LoadOptions {
  /// For a file that another program wrote. It is required if the shape of a weight fits both layouts.
  std::optional<WeightLayout> layout{};
};

/// What goes into a file, or takes what comes out of it. `Scaler` is a Standardizer, const or not.
template <class Scaler>
struct Contents {
  template <class Model, class... Extras>
  explicit Contents(Model& model, Extras&... extras) : parameters(model.parameters()) {
    if constexpr (requires { model.architecture(); }) architecture = model.architecture();
    (add(extras), ...);
  }
  void add(const Optimizer& extra) { optimizers.push_back(&extra); }
  void add(Scaler& extra) { standardizers.push_back(&extra); }
  void add(const Columns& extra) { columns = extra.names; }
  void add(const LoadOptions& extra)
    requires(!std::is_const_v<Scaler>)
  {
    load_options = extra;
  }

  Architecture architecture;
  std::vector<Parameter> parameters;
  std::vector<const Optimizer*> optimizers;
  std::vector<Scaler*> standardizers;
  std::vector<std::string> columns;
  LoadOptions load_options;
};

void save_contents(const std::string& path, const Contents<const Standardizer>& contents);
void load_contents(const std::string& path, const Contents<Standardizer>& contents);
Mlp mlp_described_in(const std::string& path);

/// Writes the model and any `extras`: optimizers, Standardizers and Columns. If it fails, an earlier file stays whole.
/// A path that ends in .safetensors gets that format, and any other gets JSON.
template <class Model, class... Extras>
void save(const std::string& path, Model&& model, const Extras&... extras) {
  save_contents(path, Contents<const Standardizer>(model, extras...));
}

/// Fills in the model and the `extras`, or throws and changes nothing. The optimizer may be left out; Standardizers
/// may not, since the model is of no use without them. LoadOptions may be among the extras.
template <class Model, class... Extras>
void load(const std::string& path, Model&& model, Extras&&... extras) {
  load_contents(path, Contents<Standardizer>(model, extras...));
}

/// Builds the Mlp that the file describes, and loads it.
template <class... Extras>
Mlp load_mlp(const std::string& path, Extras&&... extras) {
  Mlp net = mlp_described_in(path);
  load(path, net, extras...);
  return net;
}

/// Every tensor of a safetensors file, by name. F16 and BF16 become f32, and integers become f64.
/// A checkpoint must match its checksum.
std::map<std::string, Value> read_tensors(const std::string& path);

}  // namespace backflow
