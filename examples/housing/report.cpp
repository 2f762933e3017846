#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>

#include "embedded.hpp"

namespace {

/// Names come from a file, and must not steer the terminal.
std::string for_terminal(std::string text) {
  std::ranges::replace_if(text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return text;
}

}  // namespace

std::string number(double x) {
  return std::abs(x) >= 1e5 && std::abs(x) < 1e9 ? std::format("{:.0f}", x) : std::format("{:.5g}", x);
}

Series curve(const std::string& label, std::vector<double> values) {
  std::vector<double> counts(values.size());
  std::iota(counts.begin(), counts.end(), 1);
  return {Series::line, label, std::move(counts), std::move(values)};
}

void write_text(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) {
    throw bf::Error(std::format("cannot write {}", path));
  }
}

void Report::chapter(const std::string& title) {
  const std::string heading = std::format("{}. {}", ++chapters_, title);
  std::print("\n{}\n{:-<{}}\n", heading, "", heading.size());
  body_ += std::format("<h2>{}</h2>\n", escaped(heading));
}

void Report::paragraph(const std::string& text) {
  std::istringstream words(for_terminal(text));
  std::size_t column = 0;
  for (std::string word; words >> word; column += word.size() + 1) {
    if (column > 0 && column + word.size() > 79) {
      std::print("\n");
      column = 0;
    }
    std::print("{}{}", column > 0 ? " " : "", word);
  }
  std::print("\n\n");
  body_ += std::format("<p>{}</p>\n", escaped(text));
}

void Report::table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) widths[j] = std::max(widths[j], row[j].size());
  }
  body_ += R"(<div class="table"><table>)";
  for (const auto& row : rows) {
    body_ += "<tr>";
    for (std::size_t j = 0; j < row.size(); ++j) {
      std::print("{:>{}}", for_terminal(row[j]), widths[j] + 2);
      body_ += std::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(row[j]));
    }
    std::print("\n");
  }
  std::print("\n");
  body_ += "</table></div>\n";
}

void Report::first_rows() {
  std::vector<std::vector<std::string>> rows(1 + std::min<bf::Index>(setup_.table.rows(), 5));
  for (bf::Index j = 0; const auto& column : setup_.table.columns()) {
    const bool is_chosen = j == setup_.x_place || j == setup_.y_place;
    if (j++ >= 6 && !is_chosen) continue;
    rows[0].push_back(shortened(column.name, 14));
    for (bf::Index i = 1; i < std::ssize(rows); ++i) rows[i].push_back(number(column.numbers[i - 1].item()));
  }
  table(rows);
}

void Report::scatter(const std::string& title, const std::vector<Line>& lines) {
  const bool rooms = setup_.is_boston && setup_.x_name == "RM", price = setup_.is_boston && setup_.y_name == "MEDV";
  Plot drawn{title,
             rooms ? "RM: rooms" : setup_.x_name,
             price ? "MEDV: price, in $1,000s" : setup_.y_name,
             {{Series::dots, "rows of the table", setup_.x.to_vector(), setup_.y.to_vector()}}};
  const double low = min_of(setup_.x).item(), high = max_of(setup_.x).item();
  for (const Line& line : lines) {
    const std::vector<double> heights{line.k * low + line.b, line.k * high + line.b};
    drawn.series.push_back({Series::line, line.label, {low, high}, heights, ": loss " + number(line.loss)});
  }
  plot(drawn);
}

void Report::heatmap(const bf::Value& correlations) {
  constexpr std::size_t most = 16;
  const std::vector<double> with_y = correlations[setup_.y_place].to_vector();
  std::vector<double> places(with_y.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater(), [&](double place) {
    const auto i = static_cast<bf::Index>(place);
    return i == setup_.x_place || i == setup_.y_place ? 2 : std::fmax(std::abs(with_y[i]), 0);
  });
  places.resize(std::min(places.size(), most));
  std::ranges::sort(places);
  std::vector<std::string> names;
  names.reserve(places.size());
  for (const double place : places) names.push_back(setup_.table.columns()[static_cast<std::size_t>(place)].name);
  const std::string title =
      with_y.size() > most
          ? std::format("Correlations of the {} of {} columns that go most with {}", most, with_y.size(), setup_.y_name)
          : "Correlation between each two columns";
  body_ +=
      heatmap_figure(title, names, take(take(correlations, bf::array(places), 0), bf::array(places), 1).to_vector());
}

void Report::graph(const bf::Value& loss, const std::string& caption) {
  body_ += std::format(R"(<figure class="graph"><figcaption>{}</figcaption>)"
                       R"(<iframe title="The graph of the loss" srcdoc="{}"></iframe></figure>)",
                       escaped(caption), escaped(to_html(loss)));
}

void Report::write(const std::string& path) const {
  const std::string title = escaped(std::format("Predicting {} from {}", setup_.y_name, setup_.x_name));
  constexpr std::string_view page = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}</html>
)";
  write_text(path, std::format(page, title, report_css, body_));
}
