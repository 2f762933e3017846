#include "axis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

namespace {

/// The nth of ... 0.5, 1, 2, 5, 10 ..., where 1 is the 0th.
double round_number(int n) {
  constexpr std::array leading_digits{1, 2, 5};
  const int decade = static_cast<int>(std::floor(n / 3.0));
  return leading_digits[n - 3 * decade] * std::pow(10.0, decade);
}

}  // namespace

Axis::Axis(std::vector<double> values, bool logarithmic) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::vector<double> positive = values;
  std::erase_if(positive, [](double value) { return value < 1e-300; });
  logarithmic_ = logarithmic && !positive.empty() && std::ranges::max(positive) > 3 * std::ranges::min(positive);
  if (logarithmic_) {
    space_by_powers(std::ranges::min(positive), std::ranges::max(positive));
    return;
  }
  if (values.empty()) values.push_back(0);
  const auto [low, high] = std::ranges::minmax(values);
  const bool is_flat = high - low <= 1e-14 * std::abs(low) + 1e-300;
  const double margin = is_flat ? std::max(1.0, 0.1 * std::abs(low)) : 0;
  space_evenly(low - margin, high + margin);
}

void Axis::space_evenly(double low, double high) {
  for (int n = 3 * static_cast<int>(std::floor(std::log10(high / 10 - low / 10))); ticks_.empty() || !has_room(); ++n) {
    step_ = round_number(n);
    const double first = std::floor(low / step_), last = std::ceil(high / step_);
    const double coarse = round_number(n - n % 3 + 6);
    offset_ = std::abs(first) > 1e4 ? std::floor(low / coarse) * coarse : 0;
    ticks_.clear();
    for (int i = 0; i <= last - first; ++i) ticks_.push_back((first + i) * step_ + 0.0);
  }
}

void Axis::space_by_powers(double low, double high) {
  for (int stride = 1; ticks_.empty() || !has_room(); stride = stride / 3 * 3 + 3) {  // It is 1, 3, 6, 9 and so on.
    int n = stride * static_cast<int>(std::ceil(3 * (std::log10(low) + 1) / stride));
    while (round_number(n) > low) n -= stride;
    ticks_ = {round_number(n)};
    while (ticks_.back() < high) ticks_.push_back(round_number(n += stride));
  }
}

/// The labels must fit side by side on a telephone.
bool Axis::has_room() const {
  std::size_t longest = 3;
  for (const double tick : ticks_) longest = std::max(longest, label(tick).size());
  return ticks_.size() <= 3 || (ticks_.size() - 1) * (longest + 1) <= 36;
}

double Axis::share(double value) const {
  const auto scaled = [&](double x) { return logarithmic_ ? std::log(x) : x; };
  return (scaled(value) - scaled(ticks_.front())) / (scaled(ticks_.back()) - scaled(ticks_.front()));
}

std::string Axis::label(double tick) const {
  return std::format("{:g}", offset_ == 0 ? tick : std::round((tick - offset_) / step_) * step_);
}

std::string Axis::title(const std::string& name) const {
  if (logarithmic_) return name + " (log scale)";
  return offset_ == 0 ? name : std::format("{} {} {:.15g}", name, offset_ > 0 ? "minus" : "plus", std::abs(offset_));
}
