// A Program as text, for Compiled::listing.
#include "../support/throw_error.hpp"
#include "program.hpp"

namespace backflow {
namespace {

class Printer {
 public:
  explicit Printer(const Program& program) : names_(program.bases.size()) {
    names_[Address::shared] = "s";
    names_[Address::scratch] = "t";
    names_[Address::partials] = "part";
    for (int base = Address::others; const Value& constant : program.constants) {
      while (!program.bases[base]) ++base;
      names_[base] = constant.size() == 1 ? format_text("{:g}", constant.item()) : format_text("data{}", base);
      ++base;
    }
    name_ports(program.inputs, "in");
    name_ports(program.outputs, "out");
  }

  void operator()(const ScalarStep& step) { add_assignment(step.op->name, step.operands, ""); }

  void operator()(const CallStep& step) {
    std::vector<Address> operands;
    for (const CallStep::Operand& x : step.operands) operands.push_back(x.address);
    add_assignment(step.op->name, operands, "  " + to_printable(step.operands[0].like.shape()));
  }

  void operator()(const LoopStep& loop) {
    text += format_text("  loop over {} elements\n", loop.size);
    const KernelTable& simd = *loop.machine;
    for (const LoopStep::Line& line : std::span(loop.lines).first(loop.lines.size() - 1)) {
      std::vector<std::string> operands;
      for (const LoopStep::Operand& x : line.operands) operands.push_back(x.address.exists() ? name(x.address) : "^");
      const bool is_sum = line.kernel == simd.sum || line.kernel == simd.dot || line.kernel == simd.sum_of_squares;
      const std::string total = is_sum ? std::exchange(operands[0], std::string(1, '^')) + " = " : "";
      text += format_text("    {}{} {}\n", total, line.name, join_strings(operands, ", "));
    }
  }

  std::string text;

 private:
  void name_ports(const std::vector<Address>& ports, std::string_view prefix) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (ports[i].exists() && names_[ports[i].base].empty()) names_[ports[i].base] = format_text("{}{}", prefix, i);
    }
  }

  std::string name(const Address& a) const {
    return a.base < Address::others || a.offset > 0 ? format_text("{}@{}", names_[a.base], a.offset) : names_[a.base];
  }

  void add_assignment(std::string_view op, std::span<const Address> operands, const std::string& note) {
    std::vector<std::string> inputs;
    for (const Address& input : operands.subspan(1)) {
      if (input.exists()) inputs.push_back(name(input));
    }
    text += format_text("  {} = {} {}{}\n", name(operands[0]), op, join_strings(inputs, ", "), note);
  }

  std::vector<std::string> names_;
};

}  // namespace

std::string listing_of(const Program& program) {
  Printer printer(program);
  for (const Stage& stage : program.stages) {
    printer.text += stage.chunk == 0 ? "once\n" : format_text("for {} rows, {} at a time\n", stage.rows, stage.chunk);
    for (const auto& step : stage.steps) std::visit(printer, step);
  }
  return printer.text;
}

}  // namespace backflow
