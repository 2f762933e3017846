#include "checkpoint.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "../../engine/inspect/non_finite.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/files.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/shapes.hpp"
#include "../layer_info.hpp"
#include "document.hpp"

namespace backflow::checkpoint {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view format = "backflow-checkpoint";
constexpr int version = 1;

Json describe(const Architecture& model) {
  return {{"kind", model.kind}, {"sizes", model.sizes}, {"activation", get_activation_name(model.activation)}};
}

/// For each parameter of an optimizer, its place among the model's, or -1. Names alone may not tell them apart.
std::vector<Index> places_of(const Optimizer& optimizer, const std::vector<Parameter>& model) {
  std::map<Index, Index> by_id;
  for (Index place = 0; const Parameter& p : model) by_id.emplace(p.id(), place++);
  std::vector<Index> places;
  for (const Parameter& p : optimizer.parameters()) places.push_back(by_id.contains(p.id()) ? by_id[p.id()] : -1);
  return places;
}

/// A name as it will read back from JSON.
std::string as_stored(const std::string& name) { return Json::parse(text_of(name)).get<std::string>(); }

/// JSON holds only UTF-8, so names in another encoding are also kept as lists of bytes.
void put_columns(Json& object, const Names& names) {
  object["columns"] = names;
  if (std::ranges::equal(names, names, {}, as_stored)) return;
  for (const std::string& name : names) {
    object["column_bytes"].push_back(std::vector<std::uint8_t>(name.begin(), name.end()));
  }
}

Names columns_in(const Json& object) {
  if (!object.contains("column_bytes")) return object.at("columns").get<Names>();
  Names names;
  for (const Json& bytes : object["column_bytes"]) {
    std::string& name = names.emplace_back();
    for (const Json& byte : bytes) name += static_cast<char>(byte.get<int>());
  }
  return names;
}

class Writer {
 public:
  explicit Writer(std::string path) : path_(std::move(path)) {}

  /// In a safetensors file, its key is its name after `prefix`, with a number added if that is taken.
  Json tensor(const std::string& prefix, const std::string& name, const Value& value) {
    if (find_non_finite_index(value) >= 0)
      throw_error("save", "\"{}\" holds NaN or an infinity, so nothing was written", name);
    Json entry{{"name", name}, {"shape", value.shape()}, {"dtype", get_dtype_name(value.dtype())}};
    if (!is_safetensors(path_)) {
      entry["values"] = value.to_vector();
      return entry;
    }
    const std::string wanted = as_stored(prefix + name);
    std::string key = wanted;
    while (key.empty() || key == "__metadata__" || !document_.tensors.emplace(key, value).second) {
      key = format_text("{}#{}", wanted, document_.tensors.size() + key.size());
    }
    entry["key"] = key;
    return entry;
  }

  Json tensors(const std::string& prefix, const std::vector<Parameter>& parameters) {
    Json list = Json::array();
    for (const Parameter& p : parameters) {
      Json& entry = list.emplace_back(tensor(prefix, p.name(), p));
      const LayerInfo layer = get_layer_info(p);
      if (!layer.signature.value_or("").empty()) entry["layer"] = layer.signature.value_or("");
      if (!layer.input_columns.empty()) put_columns(entry, layer.input_columns);
    }
    return list;
  }

  void write(Json json) {
    document_.json = std::move(json);
    document_.json["checksum"] = checksum_of(document_);
    if (is_safetensors(path_)) return write_safetensors(path_, document_);
    write_file(path_, "save", [&](std::ostream& out) { out << text_of(document_.json) << '\n'; });
  }

 private:
  std::string path_;
  Document document_;
};

/// Reads a file, and gathers what it would assign, so that nothing changes until all of it is known to be good.
class Reader {
 public:
  Reader(const std::string& path, Document document) : path_(path), document_(std::move(document)) {
    if (is_foreign()) return;
    if (!file().is_object() || file().value("format", "") != format) {
      throw_error("load", "{} is not a backflow checkpoint", path_);
    }
    const Json& found = file().at("version");
    if (found.is_number() && found > version) {
      throw_error("load", "{} has the newer version {}; this backflow reads up to {}, so upgrade it", path_,
                  text_of(found), version);
    }
    if (found != version) refuse_damaged(path_, "its version is unknown");
  }

  explicit Reader(const std::string& path)
      : Reader(path, is_safetensors(path) ? read_safetensors(path) : Document{parse(read_file(path, "load"), path)}) {}

  const Json& file() const { return document_.json; }
  /// Whether it holds only tensors, as another program's file does.
  bool is_foreign() const { return file().is_null() && document_.is_from_safetensors; }

  void require_equal(std::string_view what, const Json& saved, const Json& here) const {
    if (saved == here || text_of(saved) == text_of(here)) return;
    throw_error("load", "{} does not match in {}: the file has {}, but this program has {}", path_, what,
                text_of(saved), text_of(here));
  }

  Value tensor(const Json& saved) const {
    const Shape shape = sizes_in(saved.at("shape"), path_);
    if (saved.at("dtype") != "f64" && saved.at("dtype") != "f32") refuse_damaged(path_, "a tensor has an unknown type");
    Value numbers;
    if (saved.contains("key")) {
      const auto found = document_.tensors.find(saved["key"].get<std::string>());
      if (found == document_.tensors.end()) refuse_damaged(path_, "it lacks the tensor " + text_of(saved["key"]));
      numbers = found->second;
      if (numbers.shape() != shape || saved["dtype"] != get_dtype_name(numbers.dtype())) {
        refuse_damaged(
            path_, format_text("the header and the metadata differ in the shape or type of {}", text_of(saved["key"])));
      }
    } else {
      numbers = array(saved.at("values").get<std::vector<double>>());
    }
    if (numbers.size() != count_elements(shape, "load"))
      refuse_damaged(path_, "a tensor has the wrong count of numbers");
    return finite(astype(reshape(numbers, shape), saved["dtype"] == "f64" ? Dtype::f64 : Dtype::f32));
  }

  void gather(std::string_view what, const Json& saved, const std::vector<Parameter>& parameters) {
    Names names;
    for (const Json& entry : saved) names.push_back(entry.at("name").get<std::string>());
    require_same_names(what, names, parameters);
    for (std::size_t i = 0; const Parameter& p : parameters) {
      const Json& entry = saved.at(i++);
      require_equal(format_text("the order of {}", what), entry["name"], p.name());
      require_equal(format_text("the shape of \"{}\"", p.name()), entry.at("shape"), p.shape());
      require_equal(format_text("the type of \"{}\"", p.name()), entry.at("dtype"), get_dtype_name(p.dtype()));
      changes.push_back({p, tensor(entry)});
      const LayerInfo layer = get_layer_info(p);
      if (const std::string signature = layer.signature.value_or(""); !signature.empty() && entry.contains("layer")) {
        require_equal(format_text("the layer of \"{}\"", p.name()), entry["layer"], signature);
      }
      const Names& saved_columns = input_columns[p.id()] = entry.contains("columns") ? columns_in(entry) : Names();
      const Names& columns = layer.input_columns;
      if (!columns.empty() && !saved_columns.empty() && !std::ranges::is_permutation(columns, saved_columns)) {
        require_equal(format_text("the input columns of \"{}\"", p.name()), saved_columns, columns);
      }
    }
  }

  /// Another program's tensors are found by name, and converted to the parameters' types.
  void gather_by_name(const std::vector<Parameter>& parameters, std::optional<WeightLayout> layout) {
    Names names;
    for (const auto& [name, tensor] : document_.tensors) names.push_back(name);
    require_same_names("the parameters", names, parameters);
    for (const Parameter& p : parameters) {
      const Value& stored = document_.tensors.at(as_stored(p.name()));
      const bool has_two_layouts = get_layer_info(p).is_transposed_in_pytorch && p.size() > 1;
      if (has_two_layouts && !layout && stored.shape() == Shape{p.shape()[1], p.shape()[0]}) {
        throw_error(
            "load",
            "{} has \"{}\" in the shape {}, which fits PyTorch's [outputs, inputs]; pass LoadOptions{{.layout = "
            "WeightLayout::pytorch}}, or WeightLayout::backflow if it is [inputs, outputs]",
            path_, p.name(), stored.shape());
      }
      const Value converted = has_two_layouts && layout == WeightLayout::pytorch ? transpose(stored) : stored;
      if (converted.shape() != p.shape()) {
        throw_error(
            "load",
            "{} has \"{}\" in the shape {}, which does not fit this program's {}; check LoadOptions::layout, or use "
            "read_tensors to reshape it",
            path_, p.name(), stored.shape(), p.shape());
      }
      changes.push_back({p, finite(astype(converted, p.dtype()))});
    }
  }

  void gather_optimizer(const Json& saved, const Optimizer& optimizer, const std::vector<Parameter>& model) {
    require_equal("the optimizer", saved.at("kind"), optimizer.kind());
    require_equal("the optimizer's options", saved.at("settings"), optimizer.settings());
    gather("the optimizer's state", saved.at("state"), optimizer.state());
    if (saved.contains("places")) {
      require_equal("the order of the optimizer's parameters", saved["places"], places_of(optimizer, model));
    }
  }

  Standardizer standardizer(const Json& saved) const {
    Standardizer scaler;
    scaler.mean = tensor(saved.at("mean"));
    scaler.scale = tensor(saved.at("scale"));
    scaler.columns = columns_in(saved);
    const bool positive = std::ranges::all_of(scaler.scale.to_vector(), [](double scale) { return scale > 0; });
    if (!positive || scaler.mean.shape() != scaler.scale.shape()) {
      refuse_damaged(path_, "a Standardizer's scales are wrong");
    }
    return scaler;
  }

  void verify_checksum() const {
    if (!file().contains("checksum") || file()["checksum"] == checksum_of(document_)) return;
    refuse_damaged(path_, "its checksum does not match (if you changed the file on purpose, delete that field)");
  }

  /// The checksum leaves out the safetensors header, so each tensor is also compared with its entry in the metadata.
  Tensors get_verified_tensors() const {
    if (is_foreign()) return document_.tensors;
    verify_entries(file());
    verify_checksum();
    return document_.tensors;
  }

  std::vector<Change> changes;
  std::map<Index, Names> input_columns;  // The key is a weight's id.

 private:
  void verify_entries(const Json& json) const {
    if (json.contains("key")) tensor(json);
    if (!json.is_structured()) return;
    for (const Json& child : json) verify_entries(child);
  }

  Value finite(Value value) const {
    if (find_non_finite_index(value) >= 0) refuse_damaged(path_, "a number is out of range");
    return value;
  }

  void require_same_names(std::string_view what, const Names& saved, const std::vector<Parameter>& parameters) const {
    std::map<std::string, Index> surplus;
    for (const std::string& name : saved) ++surplus[name];
    for (const Parameter& p : parameters) --surplus[as_stored(p.name())];
    std::array<Names, 2> only_in;
    for (const auto& [name, count] : surplus) {
      if (count != 0 && only_in[count > 0].size() < 20) only_in[count > 0].push_back(name);
    }
    if (only_in[0].empty() && only_in[1].empty()) return;
    throw_error(
        "load",
        "{} does not match in the names of {}: missing from the file are {}, and missing from this program are {}",
        path_, what, only_in[0], only_in[1]);
  }

  const std::string& path_;
  Document document_;
};

std::vector<Standardizer> gather_all(Reader& reader, const Contents<Standardizer>& contents) {
  const Json& file = reader.file();
  const Json model = describe(contents.architecture);
  for (const char* key : {"kind", "sizes", "activation"}) {
    reader.require_equal(format_text("the model's {}", key), file.at("model").at(key), model[key]);
  }
  if (!contents.columns.empty() && !file.at("columns").empty()) {
    reader.require_equal("the columns", file["columns"], contents.columns);
  }
  reader.gather("the parameters", file.at("parameters"), contents.parameters);
  // In these two kinds, the model's columns are the first layer's.
  if ((model["kind"] == "Mlp" || model["kind"] == "Linear") && !contents.parameters.empty()) {
    Names& columns = reader.input_columns[contents.parameters[0].id()];
    if (columns.empty()) columns = columns_in(file);
  }

  if (!contents.optimizers.empty()) {
    reader.require_equal("the number of optimizers", file.at("optimizers").size(), contents.optimizers.size());
  }
  for (std::size_t i = 0; const Optimizer* optimizer : contents.optimizers) {
    reader.gather_optimizer(file["optimizers"].at(i++), *optimizer, contents.parameters);
  }
  reader.require_equal("the number of Standardizers", file.at("standardizers").size(), contents.standardizers.size());
  std::vector<Standardizer> scalers;
  for (const Json& saved : file["standardizers"]) scalers.push_back(reader.standardizer(saved));
  reader.verify_checksum();
  return scalers;
}

}  // namespace
}  // namespace backflow::checkpoint

namespace backflow {

void save_contents(const std::string& path, const Contents<const Standardizer>& contents) {
  using namespace checkpoint;
  Writer writer(path);
  Json file{{"format", format},
            {"version", version},
            {"model", describe(contents.architecture)},
            {"optimizers", Json::array()},
            {"standardizers", Json::array()}};
  if (contents.architecture.dropout > 0) file["model"]["dropout"] = contents.architecture.dropout;
  file["parameters"] = writer.tensors("", contents.parameters);
  for (const Optimizer* optimizer : contents.optimizers) {
    Json entry{{"kind", optimizer->kind()},
               {"settings", optimizer->settings()},
               {"places", places_of(*optimizer, contents.parameters)}};
    entry["state"] = writer.tensors("optimizer/", optimizer->state());
    file["optimizers"].push_back(std::move(entry));
  }
  for (const Standardizer* scaler : contents.standardizers) {
    if (scaler->mean.is_null()) throw_error("save", "a Standardizer has not been fitted");
    Json entry{{"mean", writer.tensor("standardizer/", "mean", scaler->mean)},
               {"scale", writer.tensor("standardizer/", "scale", scaler->scale)}};
    put_columns(entry, scaler->columns);
    file["standardizers"].push_back(std::move(entry));
  }
  const bool takes_scalers_columns = contents.columns.empty() && !contents.standardizers.empty();
  file["columns"] = takes_scalers_columns ? contents.standardizers[0]->columns : contents.columns;
  writer.write(std::move(file));
}

void load_contents(const std::string& path, const Contents<Standardizer>& contents) try {
  checkpoint::Reader reader(path);
  std::vector<Standardizer> scalers;
  if (!reader.is_foreign()) {
    scalers = gather_all(reader, contents);
  } else if (contents.optimizers.empty() && contents.standardizers.empty()) {
    reader.gather_by_name(contents.parameters, contents.load_options.layout);
  } else {
    throw_error("load", "{} holds only tensors, and no optimizer or Standardizer; load the model alone", path);
  }
  commit(reader.changes);
  for (const Parameter& p : contents.parameters) set_input_columns(p, reader.input_columns[p.id()]);
  for (std::size_t i = 0; i < scalers.size(); ++i) *contents.standardizers[i] = scalers[i];
} catch (const nlohmann::json::exception& error) {
  checkpoint::refuse_damaged(path, error.what());
} catch (const std::bad_alloc&) {
  throw_out_of_memory("load");
}

Mlp mlp_described_in(const std::string& path) try {
  using namespace checkpoint;
  const Reader reader(path);
  if (reader.is_foreign())
    throw_error("load_mlp", "{} does not say what its model is; build the model, and use load", path);
  const Json& model = reader.file().at("model");
  const Json& parameters = reader.file().at("parameters");
  reader.require_equal("the model's kind", model.at("kind"), "Mlp");
  const auto* const activation = std::ranges::find(activation_names, model.at("activation").get<std::string>());
  if (activation == activation_names.end()) refuse_damaged(path, "its activation is unknown");
  const Shape sizes = sizes_in(model.at("sizes"), path);
  for (std::size_t i = 1; i < sizes.size(); ++i) {  // This comes before allocating what the sizes ask for.
    if (reader.tensor(parameters.at(2 * i - 2)).shape() != Shape{sizes[i - 1], sizes[i]}) {
      refuse_damaged(path, "its sizes do not match its weights");
    }
  }
  return Mlp(sizes, {.activation = Activation(activation - activation_names.begin()),
                     .dtype = parameters.at(0).at("dtype") == "f32" ? Dtype::f32 : Dtype::f64,
                     .dropout = model.value("dropout", 0.0)});
} catch (const nlohmann::json::exception& error) {
  checkpoint::refuse_damaged(path, error.what());
} catch (const std::bad_alloc&) {
  throw_out_of_memory("load");
}

std::map<std::string, Value> read_tensors(const std::string& path) try {
  return checkpoint::Reader(path, checkpoint::read_safetensors(path)).get_verified_tensors();
} catch (const nlohmann::json::exception& error) {
  checkpoint::refuse_damaged(path, error.what());
} catch (const std::bad_alloc&) {
  throw_out_of_memory("read_tensors");
}

}  // namespace backflow
