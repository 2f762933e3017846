// A small transformer learns to write a text, one character at a time.
#include <CLI/CLI.hpp>
#include <backflow/backflow.hpp>
#include <filesystem>
#include <fstream>
#include <print>

namespace bf = backflow;
using bf::Index, bf::Value;

namespace {

constexpr Index context = 64, width = 64, heads = 4, batch = 16;
constexpr auto f32 = bf::Dtype::f32;

struct Block {
  explicit Block(bf::Random rng) : rng(std::move(rng)) {}
  Value operator()(Value x) const {
    const Value normed = norm1(x);
    const auto in_heads = [&](const bf::Linear& layer) {  // It gives [batch, heads, time, width of a head].
      return transpose(reshape(layer(normed), {-1, x.shape()[1], heads, width / heads}), 1, 2);
    };
    const Value attended = attention(in_heads(query), in_heads(key), in_heads(value), {.causal = true});
    x += mix(reshape(transpose(attended, 1, 2), x.shape()));
    return x + down(gelu(up(norm2(x))));
  }
  std::vector<bf::Parameter> parameters() const {
    return bf::parameters_of(norm1, query, key, value, mix, norm2, up, down);
  }

  bf::Random rng;
  bf::LayerNorm norm1{width, {.dtype = f32, .name = "norm1"}};
  bf::Linear query{width, width, rng, {.dtype = f32, .name = "query"}};
  bf::Linear key{width, width, rng, {.dtype = f32, .name = "key"}};
  bf::Linear value{width, width, rng, {.dtype = f32, .name = "value"}};
  bf::Linear mix{width, width, rng, {.dtype = f32, .name = "mix"}};
  bf::LayerNorm norm2{width, {.dtype = f32, .name = "norm2"}};
  bf::Linear up{width, 4 * width, rng, {.dtype = f32, .name = "up"}};
  bf::Linear down{4 * width, width, rng, {.dtype = f32, .name = "down"}};
};

struct Gpt {
  explicit Gpt(Index kinds) : kinds(kinds) {}
  /// From tokens [batch, time], it gives the logits of each one's successor.
  Value operator()(const Value& tokens) const {
    Value x = characters(tokens) + positions(bf::arange(tokens.shape()[1]));
    for (const Block& block : blocks) x = block(x);
    return head(norm(x));
  }
  std::vector<bf::Parameter> parameters() const { return bf::parameters_of(characters, positions, blocks, norm, head); }

  Index kinds;
  bf::Random rng{0};
  bf::Embedding characters{kinds, width, rng, {.dtype = f32, .name = "characters"}};
  bf::Embedding positions{context, width, rng, {.dtype = f32, .name = "positions"}};
  std::vector<Block> blocks{Block(rng), Block(rng)};
  bf::LayerNorm norm{width, {.dtype = f32, .name = "norm"}};
  bf::Linear head{width, kinds, rng, {.dtype = f32, .name = "head"}};
};

/// A text as tokens, which are places in its alphabet.
struct Text {
  void read(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    for (char byte = 0; file.get(byte);) {
      std::string character(1, byte);
      while ((file.peek() & 0xC0) == 0x80) character += static_cast<char>(file.get());  // UTF-8 goes on.
      const auto [entry, is_new] = places.try_emplace(character, std::ssize(alphabet));
      if (is_new) alphabet.push_back(character);
      tokens.push_back(entry->second);
    }
  }

  std::vector<Index> tokens;
  std::vector<std::string> alphabet;
  std::map<std::string, Index> places;
};

/// What the model writes after the `window` of tokens.
std::string sample(const Gpt& gpt, Value window, const Text& text, const bf::Random& rng) {
  const auto extend = bf::compile([&](const Value& tokens) {
    const Value logits = gpt(reshape(tokens, {1, -1}))[0, -1];
    return bf::concat({slice(tokens, 1, context), reshape(astype(rng.categorical(logits / 0.8), tokens.dtype()), {1})});
  });
  std::string written;
  for (int i = 0; i < 240; ++i) {
    window = extend(window);
    written += text.alphabet[static_cast<Index>(window[-1].item())];
  }
  return written;
}

}  // namespace

int main(int argc, char** argv) try {
  std::string file, model = "gpt.safetensors";
  Index rounds = 8, steps = 800;
  CLI::App app("Trains a character-level transformer on a text, prints what it writes, and saves it.");
  app.add_option("FILE", file, "The text (default: backflow's manual)")->check(CLI::ExistingFile);
  app.add_option("--rounds", rounds, "Each ends with a sample")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--steps", steps, "Steps in a round")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--model", model, "Where the model is saved")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  std::set<std::string> paths{file};
  if (file.empty()) {
    for (const auto& page : std::filesystem::directory_iterator(MANUAL)) {
      if (page.path().extension() == ".md") paths.insert(page.path());
    }
  }
  Text text;
  for (const std::string& path : paths) text.read(path);
  const Value tokens = bf::array(text.tokens);
  if (tokens.size() <= context) throw bf::Error(std::format("the text needs more than {} characters", context));
  std::println("The text has {} characters of {} kinds.", tokens.size(), text.alphabet.size());

  const Gpt gpt(std::ssize(text.alphabet));
  const bf::Adam adam(gpt.parameters());
  const bf::Random rng(1);
  for (Index round = 0; round < rounds; ++round) {
    adam.set_rate(0.004 * static_cast<double>(rounds - round) / static_cast<double>(rounds));
    const Value starts = rng.integers(0, tokens.size() - context, {steps * batch, 1});
    const Value places = starts + reshape(bf::arange(context), {1, -1});
    const bf::History history = bf::train(gpt, bf::cross_entropy, adam, take(tokens, places), take(tokens, places + 1),
                                          {.epochs = 1, .batch_size = batch});
    std::println("\n--- round {} of {}: loss {:.3f}", round + 1, rounds, history.loss.back());
    std::println("{}", sample(gpt, take(tokens, places[0]), text, rng));
  }
  bf::save(model, gpt, bf::Columns{text.alphabet});
  std::println("\nThe model and its alphabet are in {}.", model);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
