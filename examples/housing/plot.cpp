#include "plot.hpp"

#include <algorithm>
#include <backflow/backflow.hpp>
#include <cmath>
#include <cstring>
#include <format>
#include <numeric>

#include "axis.hpp"

namespace {

constexpr int colours = 7;  // The style sheet has a class for each.
constexpr std::ptrdiff_t most_dots = 2000;

/// Each coordinate goes from 0 to 1000, from the top left.
using Point = std::pair<long, long>;

Axis axis_for(const Plot& plot, std::vector<double> Series::* coordinate, bool logarithmic) {
  std::vector<double> values;
  for (const Series& series : plot.series) values.append_range(series.*coordinate);
  return {values, logarithmic};
}

std::vector<Point> points_of(const Series& series, const Axis& x, const Axis& y) {
  const std::ptrdiff_t count = std::ssize(series.x);
  std::vector<double> rows(count);
  std::ranges::iota(rows, 0);
  if (series.style == Series::dots && count > most_dots) {
    rows = slice(backflow::Random().permutation(count), 0, most_dots).to_vector();
  }
  std::vector<Point> points;
  for (const double row : rows) {
    const auto i = static_cast<std::size_t>(row);
    const double across = x.share(series.x[i]), up = y.share(series.y[i]);
    if (std::isfinite(across + up)) points.emplace_back(std::lround(1000 * across), std::lround(1000 * (1 - up)));
  }
  return points;
}

/// Dots that coincide become one, whose area is their number. It adds to the legend's `note` if there are many.
std::string dots_svg(const std::vector<Point>& points, std::string& note) {
  std::map<Point, int> counts;
  int most = 1;
  for (const Point& point : points) most = std::max(most, ++counts[point]);
  if (most > 1) note += std::format("; larger dots stand for more rows, up to {}", most);
  const double unit = std::min(5.0, 24 / std::sqrt(most));
  std::string out;
  for (const auto& [point, count] : counts) {
    const double width = std::max(2.5, unit * std::sqrt(count));
    out += std::format(R"(<path d="M{} {}h0" stroke-width="{:.1f}"/>)", point.first, point.second, width);
  }
  return out;
}

std::string line_svg(const std::vector<Point>& points) {
  std::string path;
  for (const auto& [x, y] : points) path += std::format("{}{} {}", path.empty() ? 'M' : 'L', x, y);
  return std::format(R"(<path d="{}"/>)", path);
}

bool coincide(const std::vector<Point>& a, const std::vector<Point>& b) {
  return std::ranges::equal(a, b,
                            [](Point p, Point q) { return std::hypot(p.first - q.first, p.second - q.second) < 9; });
}

/// A new series gets the next colour that no other in this plot has.
int colour_of(const Series& series, const Plot& plot, Palette& palette) {
  if (palette.contains(series.name)) return palette[series.name];
  int colour = static_cast<int>(palette.size()) % colours;
  const auto has_it = [&](const Series& other) {
    return palette.contains(other.name) && palette[other.name] == colour;
  };
  while (std::ranges::any_of(plot.series, has_it)) colour = (colour + 1) % colours;
  return palette[series.name] = colour;
}

std::string grid_svg(const Axis& x, const Axis& y) {
  std::string out;
  for (const double tick : x.ticks()) {
    out += std::format(
        R"(<line x1="{0:.1f}%" x2="{0:.1f}%" y2="100%"/><text class="x" x="{0:.1f}%" y="100%" dy="17">{1}</text>)",
        100 * x.share(tick), x.label(tick));
  }
  for (const double tick : y.ticks()) {
    out += std::format(
        R"(<line y1="{0:.1f}%" y2="{0:.1f}%" x2="100%"/><text class="y" x="-7" y="{0:.1f}%" dy="4">{1}</text>)",
        100 - 100 * y.share(tick), y.label(tick));
  }
  return out;
}

/// From blue at -1 through white to red at 1.
std::string shade(double r) {
  if (std::isnan(r)) return "#ddd";
  const auto mix = [&](double blue, double red) {
    return std::lround(std::lerp(247, r < 0 ? blue : red, std::abs(r)));
  };
  return std::format("#{:02x}{:02x}{:02x}", mix(33, 178), mix(102, 24), mix(172, 43));
}

/// The length of the words that all of the names start with.
std::size_t shared_start(const std::vector<std::string>& names) {
  std::size_t shared = names[0].size();
  for (const std::string& name : names) {
    while (shared > 0 && (!name.starts_with(names[0].substr(0, shared)) || !std::strchr(" _.", name[shared - 1]))) {
      --shared;
    }
  }
  return shared;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
  }
  return safe;
}

std::string shortened(const std::string& text, std::size_t most) {
  for (std::size_t i = 0, characters = 0, cut = 0; i < text.size(); ++i) {
    if ((text[i] & 0xC0) == 0x80) continue;
    if (++characters == most) cut = i;
    if (characters > most) return text.substr(0, cut) + "…";
  }
  return text;
}

std::string figure(const Plot& plot, Palette& palette) {
  const Axis x = axis_for(plot, &Series::x, plot.log_x), y = axis_for(plot, &Series::y, plot.log_y);
  std::string marks, legend;
  std::map<std::string, std::vector<Point>> lines;
  for (const Series& series : plot.series) {
    const std::vector<Point> points = points_of(series, x, y);
    std::string style = "dots", note = series.note, drawn;
    if (series.style == Series::dots) {
      if (std::ssize(series.x) > most_dots) note += std::format(": a random {} of {}", most_dots, series.x.size());
      drawn = dots_svg(points, note);
    } else {
      const auto hidden =
          std::ranges::find_if(lines, [&](const auto& other) { return coincide(points, other.second); });
      style = hidden == lines.end() ? "line" : "line dashed";
      if (hidden != lines.end()) note += std::format(" (it coincides with “{}”)", hidden->first);
      drawn = line_svg(lines[series.name] = points);
    }
    style += std::format(" colour{}", colour_of(series, plot, palette));
    marks += std::format(R"(<g class="{}">{}</g>)", style, drawn);
    legend += std::format(R"(<li><i class="{}"></i>{}</li>)", style, escaped(series.name + note));
  }
  return std::format(
      R"(<figure class="plot"><figcaption>{0}</figcaption><p class="y">{1}</p><svg role="img" aria-label="{0}">{2})"
      R"(<svg viewBox="0 0 1000 1000" preserveAspectRatio="none">{3}</svg></svg><p class="x">{4}</p><ul>{5}</ul></figure>)",
      escaped(plot.title), escaped(y.title(shortened(plot.y_label, 70))), grid_svg(x, y), marks,
      escaped(x.title(shortened(plot.x_label, 70))), legend);
}

std::string heatmap_figure(const std::string& title, const std::vector<std::string>& names,
                           const std::vector<double>& cells) {
  const double side = 100.0 / static_cast<double>(names.size());
  const std::size_t shared = shared_start(names);
  std::size_t longest = 0;
  std::string out;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string label = shortened(shared > 8 ? "…" + names[i].substr(shared) : names[i], 15);
    longest = std::max(longest, std::min<std::size_t>(label.size(), 15));
    const double y = side * static_cast<double>(i);
    out += std::format(R"(<text class="y" x="-6" y="{0:.2f}%" dy="4">{1}</text>)"
                       R"(<text class="down" x="{0:.2f}%" y="100%" dy="5">{1}</text>)",
                       y + side / 2, escaped(label));
    for (std::size_t j = 0; j < names.size(); ++j) {
      const double r = cells[i * names.size() + j], x = side * static_cast<double>(j);
      const std::string text = std::isnan(r) ? "–" : std::format("{:.2f}", r);
      out += std::format(
          R"(<rect x="{0:.2f}%" y="{1:.2f}%" width="{2:.2f}%" height="{2:.2f}%" fill="{3}"><title>{4}</title></rect>)",
          x, y, side, shade(r), text);
      out += std::format(R"(<text class="cell{}" x="{:.2f}%" y="{:.2f}%" dy="4">{}</text>)",
                         std::abs(r) > 0.65 ? " strong" : "", x + side / 2, y + side / 2, text);
    }
  }
  return std::format(
      R"(<figure class="heatmap{5}" style="--columns: {1}; --letters: {2}"><figcaption>{0}</figcaption>)"
      R"svg(<svg role="img" aria-label="{0}">{3}</svg><p>-1 <i style="background: linear-gradient(90deg, {4})"></i> 1</p></figure>)svg",
      escaped(title), names.size(), longest, out, shade(-1) + ", " + shade(0) + ", " + shade(1),
      names.size() > 6 ? " crowded" : "");
}
