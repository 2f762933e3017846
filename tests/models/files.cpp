// What is saved comes back whole, or is refused.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "../helpers.hpp"

namespace {

struct TwoLayers {
  Value operator()(const Value& x) const { return second(first(x)); }
  std::vector<Parameter> parameters() const { return {first.weight, first.bias, second.weight, second.bias}; }
  Random rng{1};
  Linear first{2, 2, rng}, second{2, 2, rng};
};

std::string safetensors_of(const std::string& header, const std::string& data) {
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  return std::string(length.begin(), length.end()) + header + data;
}

}  // namespace

TEST_CASE("a checkpoint of version 0.1 resumes as it did there") {
  // That version saved the first file after two epochs, and the second after four.
  Standardizer scale;
  const Mlp net({2, 3, 1}, {.activation = Activation::tanh, .dropout = 0.25});
  const Adam adam(net.parameters(), {.weight_decay = 0.1});
  load(FIXTURES "/checkpoint-0.1-early.json", net, adam, scale);
  const Table table = parse_csv(
      "gr\xF6\xDF"
      "e,age,y\n1,5,1\n2,3,0\n4,4,2\n8,1,3\n");
  train(net, mse, adam, scale(table.matrix({"1", "age"})), table["y"], {.epochs = 2, .batch_size = 3});
  const Mlp later = load_mlp(FIXTURES "/checkpoint-0.1-late.json", Standardizer());
  for (int i = 0; i < 4; ++i) check_elements(net.parameters()[i], later.parameters()[i].to_vector(), 1e-12);
}

TEST_CASE("both formats keep dropout, the optimizer and names in any encoding") {
  for (const char* name : {"net.json", "net.safetensors"}) {
    const TemporaryFile file(name);
    const Table table = parse_csv("gr\xF6,gr\xFC\n1,2\n3,5\n");
    const Value x = table.matrix({"1", "2"});
    const Mlp net({2, 8, 1}, {.dropout = 0.5});
    const Adam adam(net.parameters());
    adam.step(sum(net(x)));
    save(file.path, net, adam, Standardizer(x));

    Standardizer scale;
    const Mlp loaded = load_mlp(file.path, scale);
    CHECK(have_same_bits(loaded(x, Random(3)), net(x, Random(3))));
    check_elements(scale(x), {-1, -1, 1, 1});
    check_error([&] { scale(table.matrix({"2", "1"})); }, {"fitted on the columns"});
    const Adam resumed(loaded.parameters());
    load(file.path, loaded, resumed, scale);
    adam.step(sum(net(x)));
    resumed.step(sum(loaded(x)));
    CHECK(have_same_bits(loaded(x), net(x)));
  }
}

TEST_CASE("a changed digit is refused") {
  const Mlp net({2, 2});
  for (const char* name : {"net.json", "net.safetensors"}) {
    const TemporaryFile file(name);
    save(file.path, net);
    std::string text = file.read();
    const bool is_json = file.path.ends_with("json");
    text[is_json ? text.find("0.", text.find("\"values\"")) + 4 : text.size() - 8] ^= 1;
    file.write(text);
    check_error([&] { load(file.path, net); }, {"checksum"});
  }
}

TEST_CASE("load says which parameters are missing, and does not swap an optimizer's state") {
  const TemporaryFile file("net.json");
  const TwoLayers model;
  save(file.path, model, Adam(model.parameters()));
  const Adam swapped({model.second.weight, model.second.bias, model.first.weight, model.first.bias});
  check_error([&] { load(file.path, model, swapped); }, {"order of the optimizer's parameters"});
  struct Larger {
    std::vector<Parameter> parameters() const {
      return {two.first.weight, two.first.bias, two.second.weight, two.second.bias, gain};
    }
    TwoLayers two;
    Parameter gain{1.0, "gain"};
  };
  check_error([&] { load(file.path, Larger()); }, {"missing from the file are [\"gain\"]"});
}

TEST_CASE("save follows links, and leaves a read-only file alone") {
  namespace fs = std::filesystem;
  const TemporaryFile file("net.json");
  fs::create_symlink("net.json", file.directory + "/link.json");
  save(file.directory + "/link.json", Mlp({1, 1}));
  CHECK((fs::is_symlink(file.directory + "/link.json") && fs::exists(file.path)));
  const std::string before = file.read();
  fs::permissions(file.path, fs::perms::owner_read);
  check_error([&] { save(file.path, Mlp({2, 2})); }, {"read-only"});
  CHECK(file.read() == before);
}

TEST_CASE("tensors that the safetensors package wrote are read and converted") {
  const std::map<std::string, Value> tensors = read_tensors(FIXTURES "/types.safetensors");
  for (const char* name : {"float16", "bfloat16", "float32", "float64"}) {
    check_elements(tensors.at(name), {1.5, -2, 0x1p-24, inf}, 0);
    CHECK(tensors.at(name).shape() == Shape{2, 2});
  }
  for (const char* name : {"int8", "int16", "int32", "int64"}) check_elements(tensors.at(name), {-3, 100}, 0);
  check_elements(tensors.at("uint8"), {200}, 0);
  check_elements(tensors.at("bool"), {1, 0}, 0);
}

TEST_CASE("another program's tensors load by name, and a lying header is refused") {
  const std::string one("\0\0\x80\x3F", 4);
  const auto entry = [](const std::string& name, const std::string& shape, const std::string& offsets) {
    return std::format(R"("{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{}]}})", name, shape, offsets);
  };
  const std::string weight = entry("linear.weight", "1,1", "0,4");
  const TemporaryFile file("other.safetensors",
                           safetensors_of('{' + weight + ',' + entry("linear.bias", "1", "4,8") + '}', one + one));
  const Linear layer(1, 1, Random());
  load(file.path, layer);
  CHECK(layer(2).item() == 3);
  const auto refused = [&](const std::string& bytes, const std::string& why) {
    file.write(bytes);
    check_error([&] { load(file.path, layer); }, {why});
  };
  refused(safetensors_of('{' + weight + '}', one), "linear.bias");
  refused(safetensors_of('{' + weight + '}', ""), "4 bytes, but 0");
  refused(safetensors_of('{' + weight + ',' + entry("b", "1", "0,4") + '}', one), "overlap");
  refused(safetensors_of('{' + entry("a", "1000000,1000000", "0,4") + '}', one), "shape");
  refused(std::string(8, '\x7F') + "{}", "length");
  refused("abc", "length");
}

TEST_CASE("a foreign weight is transposed on request, and refused if its layout is ambiguous") {
  const auto write_linear = [](const TemporaryFile& file, const std::string& shape, const std::vector<float>& numbers) {
    const std::size_t size = sizeof(float) * numbers.size();  // The last two numbers are the bias.
    const std::string header =
        std::format(R"({{"linear.weight":{{"dtype":"F32","shape":[{0}],"data_offsets":[0,{1}]}},)"
                    R"("linear.bias":{{"dtype":"F32","shape":[2],"data_offsets":[{1},{2}]}}}})",
                    shape, size - 8, size);
    file.write(safetensors_of(header, {reinterpret_cast<const char*>(numbers.data()), size}));
  };
  const TemporaryFile file("linear.safetensors");
  const Linear square_layer(2, 2, Random()), wide_layer(3, 2, Random());
  write_linear(file, "2,2", {1, 2, 3, 4, 0, 0});
  check_error([&] { load(file.path, square_layer); }, {"linear.weight", "LoadOptions{.layout"});
  load(file.path, square_layer, LoadOptions{.layout = WeightLayout::pytorch});
  check_elements(square_layer(array({1, 0})), {1, 3});
  load(file.path, square_layer, LoadOptions{.layout = WeightLayout::backflow});
  check_elements(square_layer(array({1, 0})), {1, 2});

  Linear reinitialized_layer(2, 2, Random());
  reinitialized_layer.weight = Parameter(zeros({2, 2}), "linear.weight");
  check_error([&] { load(file.path, reinitialized_layer); }, {"LoadOptions{.layout"});
  load(file.path, reinitialized_layer, LoadOptions{.layout = WeightLayout::pytorch});
  check_elements(reinitialized_layer(array({1, 0})), {1, 3});

  write_linear(file, "2,3", {1, 2, 3, 4, 5, 6, 0, 0});
  check_error([&] { load(file.path, wide_layer); }, {"WeightLayout::pytorch"});
  load(file.path, wide_layer, LoadOptions{.layout = WeightLayout::pytorch});
  check_elements(wide_layer(array({1, 0, 0})), {1, 4});
  write_linear(file, "3,2", {1, 2, 3, 4, 5, 6, 0, 0});
  check_error([&] { load(file.path, wide_layer, LoadOptions{.layout = WeightLayout::pytorch}); }, {"[3, 2]", "layout"});
  load(file.path, wide_layer);
  check_elements(wide_layer(array({1, 0, 0})), {1, 2});
}

TEST_CASE("layers that are listed in another order are refused if their options differ") {
  struct Listed {
    std::vector<Parameter> parameters() const { return list; }
    std::vector<Parameter> list;
  };
  const auto check_swap = [](const auto& a, const auto& b, const std::string& difference) {
    for (const char* name : {"model.json", "model.safetensors"}) {
      const TemporaryFile file(name);
      save(file.path, Listed{parameters_of(a, b)});
      CHECK_NOTHROW(load(file.path, Listed{parameters_of(clone(a), clone(b))}));
      check_error([&] { load(file.path, Listed{parameters_of(clone(b), clone(a))}); }, {"does not match", difference});
    }
  };
  const Random rng;
  check_swap(Linear(2, 2, rng), Linear(2, 2, rng, {.activation = Activation::tanh}), "activation=tanh");
  check_swap(Linear(2, 3, rng), Linear(3, 2, rng), "shape");
  check_swap(Conv2d(1, 1, 3, rng), Conv2d(1, 1, 3, rng, {.stride = 2}), "stride=2");
  check_swap(Conv2d(1, 1, 3, rng), Conv2d(1, 1, 3, rng, {.padding = 1}), "padding=1");
  check_swap(Mlp({2, 2, 2}), Mlp({2, 2, 2}, {.activation = Activation::sigmoid}), "activation=sigmoid");
}

TEST_CASE("read_tensors refuses a checkpoint whose data or header was altered") {
  const TemporaryFile file("net.safetensors");
  save(file.path, Linear(2, 3, Random()));
  const std::string original = file.read();
  const auto check_altered = [&](std::size_t offset, const std::string& replacement) {
    file.write(std::string(original).replace(offset, replacement.size(), replacement));
    check_error([&] { read_tensors(file.path); }, {"damaged"});
  };
  check_altered(original.size() - 4, "abc");
  check_altered(original.rfind("[2,3]"), "[3,2]");
  check_altered(original.rfind("linear.weight"), "linear.weighs");
}

TEST_CASE("save takes the longest file name, and removes what a killed save left") {
  namespace fs = std::filesystem;
  const TemporaryFile file(std::string(250, 'n') + ".json");
  const Mlp net({20, 20});
  for (const char* name : {"/first.json", "/second.json"}) {
    const pid_t child = fork();
    if (child == 0) {  // SIGXFSZ ends it in the middle of the write.
      const rlimit max_file_size{100, 100}, no_core{0, 0};
      std::signal(SIGXFSZ, SIG_DFL);
      setrlimit(RLIMIT_CORE, &no_core);
      setrlimit(RLIMIT_FSIZE, &max_file_size);
      save(file.directory + name, net);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    CHECK(WIFSIGNALED(status));
    CHECK(std::distance(fs::directory_iterator(file.directory), {}) == 1);
  }
  save(file.path, net);
  CHECK(std::distance(fs::directory_iterator(file.directory), {}) == 1);
  CHECK(have_same_bits(load_mlp(file.path).parameters()[0], net.parameters()[0]));
}

TEST_CASE("concurrent saves into one directory each write their own file") {
  const TemporaryFile file("unused");
  std::vector<std::jthread> threads;
  std::atomic<int> mismatch_count = 0;
  for (Index size = 1; size <= 4; ++size) {
    threads.emplace_back([&, size] {
      const std::string path = std::format("{}/{}.json", file.directory, size);
      for (int round = 0; round < 10; ++round) {
        save(path, Mlp({size, 50}));
        mismatch_count += load_mlp(path).architecture().sizes[0] != size;
      }
    });
  }
  threads.clear();
  CHECK(mismatch_count == 0);
  CHECK(std::distance(std::filesystem::directory_iterator(file.directory), {}) == 4);
}
