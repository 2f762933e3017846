// Classifies the Fashion-MNIST images (Xiao, Rasul and Vollgraf 2017), saves the network, and predicts from the file.
#include <sys/resource.h>
#include <zlib.h>

#include <CLI/CLI.hpp>
#include <backflow/backflow.hpp>
#include <chrono>
#include <cmath>
#include <print>

namespace bf = backflow;

namespace {

struct ConvNet {
  bf::Value operator()(const bf::Value& images) const {
    bf::Value x = reshape(images, {-1, 1, 28, 28});
    x = max_pool(conv1(x), 2);
    x = max_pool(conv2(x), 2);
    return output(hidden(reshape(x, {-1, 32L * 7 * 7})));
  }
  std::vector<bf::Parameter> parameters() const { return bf::parameters_of(conv1, conv2, hidden, output); }

  static constexpr auto relu = bf::Activation::relu;
  static constexpr auto f32 = bf::Dtype::f32;
  bf::Random rng{0};
  bf::Conv2d conv1{1, 16, 3, rng, {.padding = 1, .activation = relu, .dtype = f32, .name = "conv1"}};
  bf::Conv2d conv2{16, 32, 3, rng, {.padding = 1, .activation = relu, .dtype = f32, .name = "conv2"}};
  bf::Linear hidden{32L * 7 * 7, 128, rng, {.activation = relu, .dtype = f32, .name = "hidden"}};
  bf::Linear output{128, 10, rng, {.dtype = f32, .name = "output"}};
};

std::vector<unsigned char> unzip(const std::string& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    throw bf::Error(std::format("cannot read {}; install Debian's dataset-fashion-mnist, or give --data", path));
  }
  std::vector<unsigned char> bytes, piece(1 << 16);
  for (int count = 0; (count = gzread(file.get(), piece.data(), piece.size())) > 0;) {
    bytes.insert(bytes.end(), piece.begin(), piece.begin() + count);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) throw bf::Error(std::format("{} is cut short or damaged", path));
  return bytes;
}

/// An IDX file holds big-endian words for its type and each of its sizes, and then a byte for each pixel or label.
bf::Value read_idx(const std::string& path, const bf::Shape& item, float scale) {
  const std::vector<unsigned char> bytes = unzip(path);
  const bf::Index header = 4 * (std::ssize(item) + 2), item_size = bf::count_elements(item, "fashion");
  bf::Shape words(header / 4), expected{0x801 + std::ssize(item), (std::ssize(bytes) - header) / item_size};
  for (bf::Index i = 0; i < std::min(header, std::ssize(bytes)); ++i) words[i / 4] = 256 * words[i / 4] + bytes[i];
  expected.append_range(item);
  if (words != expected || header + expected[1] * item_size != std::ssize(bytes)) {
    throw bf::Error(
        std::format("{} is not an IDX file of whole {}", path, item.empty() ? "labels" : "28 by 28 images"));
  }
  const bf::Value numbers = bf::array(std::vector<float>(bytes.begin() + header, bytes.end()));
  return stop_gradient(scale * (item.empty() ? numbers : reshape(numbers, {-1, item_size})));
}

std::pair<bf::Value, bf::Value> read_set(const std::string& prefix) {
  return {read_idx(prefix + "-images-idx3-ubyte.gz", {28, 28}, 1.0F / 255),
          read_idx(prefix + "-labels-idx1-ubyte.gz", {}, 1)};
}

struct Arguments {
  std::string data = "/usr/share/datasets/fashion-mnist", model;
  bf::Index epochs = 10;
  bool convolutional = false, predict_only = false;
};

void train_and_save(const auto& net, const Arguments& given) {
  const auto [images, labels] = read_set(given.data + "/train");
  const bf::Adam adam(net.parameters(), {.rate = 0.001});
  auto start = std::chrono::steady_clock::now();
  const auto after_epoch = [&](bf::Index epoch, const bf::History& history) {
    const auto now = std::chrono::steady_clock::now();
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::println("epoch {}: loss {:.4f}, {:.2f} s, peak memory {} MB", epoch + 1, history.loss.back(),
                 std::chrono::duration<double>(now - std::exchange(start, now)).count(), usage.ru_maxrss / 1024);
    adam.set_rate(0.001 * std::pow(0.85, epoch + 1));
  };
  bf::train(net, bf::cross_entropy, adam, images, labels,
            {.epochs = given.epochs, .batch_size = 128, .on_epoch = after_epoch});
  bf::save(given.model, net);
}

void run(const auto& net, const Arguments& given) {
  if (!given.predict_only) train_and_save(net, given);
  bf::load(given.model, net);
  const auto [images, labels] = read_set(given.data + "/t10k");
  const double share = bf::accuracy(bf::predict(net, images), labels);
  std::println("{} gets {:.2f}% of the test images right", given.model, 100 * share);
}

}  // namespace

int main(int argc, char** argv) try {
  Arguments given;
  CLI::App app("Trains a 784-256-10 network on Fashion-MNIST, saves it, and tests the saved file.");
  app.add_flag("--cnn", given.convolutional, "Use a convolutional network, which is slower and better");
  app.add_option("--data", given.data, "The folder with the four .gz files")->capture_default_str();
  app.add_option("--model", given.model, "Where it is saved (default: fashion.json, or fashion-cnn.safetensors)");
  app.add_option("--epochs", given.epochs, "Passes over the training images")->capture_default_str();
  app.add_flag("--predict", given.predict_only, "Only test the saved network");
  CLI11_PARSE(app, argc, argv);

  if (given.model.empty()) given.model = given.convolutional ? "fashion-cnn.safetensors" : "fashion.json";
  if (given.convolutional) {
    run(ConvNet(), given);
  } else {
    run(bf::Mlp({784, 256, 10}, {.dtype = bf::Dtype::f32}), given);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
