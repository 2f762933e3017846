#pragma once

#include <backflow/backflow.hpp>

namespace bf = backflow;

/// The command line, and the data that it names.
struct Setup {
  std::string source, out;
  std::uint64_t seed;
  bool is_boston;
  bf::Table table;             // It has the usable columns, and the rows that have both x and y.
  bf::Index x_place, y_place;  // They are places in that table.
  std::string x_name, y_name;  // They are as a sentence would have them.
  bf::Value x, y;
  double at;                       // The lesson predicts at this x.
  std::vector<std::string> notes;  // They say what was left out.
};

/// A column's name, as a sentence would have it: one that is only a number becomes "column 3".
std::string in_words(const std::string& name);

/// Exits after --help or a mistake on the command line.
Setup read_setup(int argc, char** argv);
