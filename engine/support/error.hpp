#pragma once

#include <stdexcept>

namespace backflow {

/// The base class of all errors. The message format is "[op] cause; remedy".
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A function read a value's elements while `compile` traced it, as `if (x > 0)` does.
struct NotKnownYet : Error {
  using Error::Error;
};

/// A step's loss or new state contained NaN or an infinity, so no state was updated.
struct NotFinite : Error {
  using Error::Error;
};

/// An op's input is outside its domain, as a singular matrix is. A solver backtracks from such a point.
struct OutOfDomain : Error {
  using Error::Error;
};

}  // namespace backflow
