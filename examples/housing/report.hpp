#pragma once

#include <format>
#include <print>

#include "plot.hpp"
#include "setup.hpp"

struct Line {
  double k, b, loss;
  std::string label{};
};

/// Tells the lesson in the terminal, and gathers the same words, with the pictures, into a page.
class Report {
 public:
  explicit Report(const Setup& setup) : setup_(setup) {}

  void chapter(const std::string& title);
  template <class... Arguments>
  void say(std::format_string<Arguments...> format, Arguments&&... arguments) {
    paragraph(std::format(format, std::forward<Arguments>(arguments)...));
  }
  /// The first row is the heading.
  void table(const std::vector<std::vector<std::string>>& rows);
  void first_rows();

  void plot(const Plot& plot) { body_ += figure(plot, palette_); }
  /// The data, with these lines through it.
  void scatter(const std::string& title, const std::vector<Line>& lines = {});
  /// Of a wide table, the columns that go most closely with y.
  void heatmap(const bf::Value& correlations);
  void graph(const bf::Value& loss, const std::string& caption);

  void write(const std::string& path) const;

 private:
  void paragraph(const std::string& text);

  const Setup& setup_;
  std::string body_;
  Palette palette_;
  int chapters_ = 0;
};

/// Five digits.
std::string number(double x);
/// 1, 2, 3... for each of `values`.
Series curve(const std::string& label, std::vector<double> values);
void write_text(const std::string& path, const std::string& text);
