#pragma once

#include <string>
#include <vector>

/// Round numbers that span some values, and where each value lies between the first and the last of them.
class Axis {
 public:
  /// It is logarithmic if that is asked for, and the values are far enough apart to need it.
  Axis(std::vector<double> values, bool logarithmic);

  /// From 0 at the first tick to 1 at the last.
  double share(double value) const;
  const std::vector<double>& ticks() const { return ticks_; }
  std::string label(double tick) const;
  /// The quantity's name, with what one must know to read the ticks.
  std::string title(const std::string& name) const;

 private:
  void space_evenly(double low, double high);
  void space_by_powers(double low, double high);
  bool has_room() const;

  bool logarithmic_ = false;
  double step_ = 0;    // It goes from one evenly spaced tick to the next.
  double offset_ = 0;  // It is taken off each label, where they would all start with the same digits.
  std::vector<double> ticks_;
};
