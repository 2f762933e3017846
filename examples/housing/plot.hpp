// Plots, as figures of HTML and SVG. Places are percentages, so that a plot fits any window and its text keeps its
// size.
#pragma once

#include <map>
#include <string>
#include <vector>

struct Series {
  enum Style { dots, line };
  Style style;
  std::string name;
  std::vector<double> x, y;
  std::string note{};  // It follows the name in the legend.
};

struct Plot {
  std::string title, x_label, y_label;
  std::vector<Series> series;
  bool log_x = false, log_y = false;
};

/// The colour that each series has had, by name, so that it keeps it from figure to figure.
using Palette = std::map<std::string, int>;

/// Of more than 2,000 dots it draws a random sample, and says so in the legend.
std::string figure(const Plot& plot, Palette& palette);
/// `cells` is a square matrix of numbers from -1 to 1.
std::string heatmap_figure(const std::string& title, const std::vector<std::string>& names,
                           const std::vector<double>& cells);

/// Text that is safe inside HTML and SVG.
std::string escaped(std::string_view text);
/// At most `most` characters of UTF-8.
std::string shortened(const std::string& text, std::size_t most);
