// compile(f) records f once, and replays it as a fused program. A function meets these files in this order:
//   cache                  finds the program for the arguments' shapes, and checks that it still does what f does
//   record                 runs f on placeholders; loss, gradients and updates become one forward graph
//   program                calls the passes: passes (the small ones), vectorize, move_factors and fuse
//   schedule               groups work on the same rows into stages and loops
//   lay_out, assemble      choose chunks, places in memory, and each loop's instructions
//   script, runner         run the program, and commit its results if all went well
// commit.cpp makes the same kind of change eagerly, and listing.cpp prints a program.
#pragma once

#include <array>
#include <functional>

#include "../parameter.hpp"

namespace backflow {

struct CompileOptions {
  /// Tries a program that reorders products first, and falls back to the exact one where that could matter.
  /// Turning it off saves compiling time for a function that is called only a few times.
  bool fast_math = true;
};

/// A compiled function of any number of values. `compile` wraps this in the signature of the original.
class CompiledFunction {
 public:
  using Body = std::function<std::vector<Value>(std::span<const Value> arguments)>;

  explicit CompiledFunction(Body body, const CompileOptions& options = {});
  std::vector<Value> operator()(std::span<const Value> arguments) const;
  /// The same for a function with one result or none, which needs no vector.
  Value one_result(std::span<const Value> arguments) const;
  std::string listing(std::span<const Value> arguments) const;

 private:
  std::shared_ptr<class Cache> cache_;
};

template <class F>
class Compiled {
 public:
  explicit Compiled(F f, const CompileOptions& options) : function_(erased(std::move(f)), options) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    static_assert(sizeof...(arguments) == arity(), "a compiled function takes the same arguments as the original");
    const std::array<Value, sizeof...(arguments)> values{Value(arguments)...};
    using Result = decltype(apply(std::declval<F&>(), values, std::make_index_sequence<arity()>()));
    if constexpr (std::is_void_v<Result>) {
      function_.one_result(values);
    } else if constexpr (std::is_convertible_v<Result, Value>) {
      return function_.one_result(values);
    } else {
      return function_(values);
    }
  }

  /// The program for arguments like these, as text. It is not run.
  template <class... Arguments>
  std::string listing(const Arguments&... arguments) const {
    static_assert(sizeof...(arguments) == arity(), "listing takes the same arguments as the function");
    return function_.listing(std::array<Value, sizeof...(arguments)>{Value(arguments)...});
  }

 private:
  template <class... Values>
  static constexpr std::size_t arity() {
    static_assert(sizeof...(Values) <= 64, "compile takes a function whose arguments are all Values");
    if constexpr (std::is_invocable_v<F&, Values...> || sizeof...(Values) > 64) {
      return sizeof...(Values);
    } else {
      return arity<Values..., const Value&>();
    }
  }

  template <std::size_t... i>
  static auto apply(F& f, [[maybe_unused]] std::span<const Value> arguments, std::index_sequence<i...> /*all*/) {
    return f(arguments[i]...);
  }

  static CompiledFunction::Body erased(F original) {
    return [f = std::make_shared<F>(std::move(original))](std::span<const Value> arguments) -> std::vector<Value> {
      const auto call = [&] { return apply(*f, arguments, std::make_index_sequence<arity()>()); };
      if constexpr (std::is_void_v<decltype(call())>) {
        call();
        return {};
      } else if constexpr (std::is_convertible_v<decltype(call()), Value>) {
        return {Value(call())};
      } else {
        return call();
      }
    };
  }

  CompiledFunction function_;
};

/// A function that gives what `f` gives, and has the same effects on parameters, optimizers and Randoms.
/// `f` takes Values, and returns nothing, a Value or a std::vector<Value>. All else that it reads must stay the same.
template <class F>
Compiled<F> compile(F f, const CompileOptions& options = {}) {
  return Compiled<F>(std::move(f), options);
}

/// A parameter's next value and its next grad(). One that is null stays as it is.
struct Change {
  Parameter parameter;
  Value value{}, grad{};
  bool clears_grad = false;  // grad() throws from then on, until a pass reaches the parameter.
};

/// Makes all of the changes or none, eagerly or in a compiled function. It throws NotFinite, naming the first node
/// that went wrong, if any of `must_be_finite` is not; the first of those is taken for a loss.
void commit(const std::vector<Change>& changes, const std::vector<Value>& must_be_finite = {});

}  // namespace backflow
