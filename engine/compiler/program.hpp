// A compiled function, ready to run. A Program never changes, so threads share it; each has a Runner of its own.
#pragma once

#include <variant>

#include "../kernels/instruction.hpp"
#include "passes.hpp"
#include "record.hpp"

namespace backflow {

/// A place in memory: bases[base] + offset, and then row_bytes for each row before the chunk at hand.
struct Address {
  enum Base : std::int8_t {
    none = -1,
    shared,    // It holds results that later stages use.
    scratch,   // Each thread has its own, for one chunk.
    partials,  // It holds the chunk's part of the stage's sums.
    others,    // From here on, there is a base for each tensor that is an input, an output or a constant.
  };
  bool exists() const { return base != none; }
  void* in(void* const* bases, Index row = 0) const {
    return static_cast<std::byte*>(bases[base]) + offset + row * row_bytes;
  }

  int base = none;
  Index offset = 0, row_bytes = 0;
};

/// An elementwise op on one number.
struct ScalarStep {
  const Primitive* op;
  Dtype dtype;
  std::array<Address, 4> operands{};  // The result comes first.
};

/// Elementwise ops and sums, as a list of the machine's instructions.
struct LoopStep {
  struct Operand {
    Address address{};  // Without one, it is in the registers.
    Index mask = -1;
  };
  struct Line {
    std::string_view name;
    Kernel kernel;
    std::vector<Operand> operands{};
    Index width = 0;
  };
  const KernelTable* machine;
  Index size;  // It counts elements.
  std::vector<Line> lines{};
};

/// Any other op, which runs its own kernel.
struct CallStep {
  struct Operand {
    Address address;
    Tensor like;
    bool by_rows;  // It is cut into chunks.
  };
  IntrusivePtr<const Primitive> op;
  std::vector<Operand> operands{};  // The result comes first.
};

/// Work on the same rows.
struct Stage {
  /// A result to which each chunk adds a part.
  struct Total {
    Index offset, size;  // The offset is among the partials.
    Dtype dtype;
    Address result;
  };
  Index rows = -1;
  Index chunk = 0;  // So many rows go at a time, or all at once if it is 0.
  Index wave = 0;   // So many chunks keep their parts, until those are added up in order.
  Index partial_bytes = 0;
  double work = 0;
  std::vector<std::variant<ScalarStep, LoopStep, CallStep>> steps{};
  std::vector<Total> totals{};
};

struct Program {
  std::vector<Stage> stages;
  std::vector<Address> inputs, outputs;           // These go with the recording's ports. An unused input has none.
  std::vector<std::pair<Address, Dtype>> checks;  // These scalars are finite if the call went well.
  std::vector<void*> bases;                       // Those of the constants are set.
  std::vector<Value> constants;
  Index shared_bytes = 0, scratch_bytes = 0, partial_bytes = 0;
  Index footprint = 0;  // It estimates the bytes that the program, its recording and one runner take.
};

Program build_program(const Recording& recording, Math math);

std::string listing_of(const Program& program);

}  // namespace backflow
