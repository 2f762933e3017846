// Looking at data, preparing it, and scoring predictions. This folder also has the Table, and its reader:
//   csv                      reads a file into columns, with the help of the rest
//   csv_rows, csv_cells      split the text into cells, and read those as numbers
//   csv_layout, csv_footer   find the separator and the header; the totals and notes below the data
//   csv_column               settles each column's decimal mark
//   features                 checks what models are given
#pragma once

#include "../../engine/support/watched.hpp"
#include "table.hpp"

namespace backflow {

/// Pearson's, over the rows where both have a number. NaN if either is constant there.
double correlation(const Value& a, const Value& b);
/// The same between each two columns of a matrix.
Value correlation(const Value& columns);
/// The same for a table, in the order of numeric_names().
Value correlation(const Table& table);

struct Split {
  Value train_x, train_y, test_x, test_y;
};
/// Holds out a share of the rows, drawn at random; the same rows for the same seed and number of rows.
Split split(const Value& x, const Value& y, double test_share = 0.2, std::uint64_t seed = 0);

/// Gives each column mean 0 and standard deviation 1, as measured on the rows that it was fitted on.
/// A constant column becomes 0.
class Standardizer {
 public:
  Standardizer() = default;
  explicit Standardizer(const Value& training_rows) { fit(training_rows); }

  Standardizer& fit(const Value& training_rows);
  Value transform(const Value& x) const;
  Value operator()(const Value& x) const { return transform(x); }
  Value inverse(const Value& standardized) const;

  Value mean, scale;                 // They have the shape of one row.
  std::vector<std::string> columns;  // Where their names are known, other columns are refused.

 private:
  void require_fit_for(const Value& x) const;

  Watched watched_;
};

/// In these, predictions of shape [n, 1] go with targets of shape [n].
double rmse(const Value& prediction, const Value& target);
/// With several outputs, as in [rows, outputs], it is the mean of each output's R².
double r_squared(const Value& prediction, const Value& target);
/// The share of rows whose greatest logit is the label's; with one logit a row, of those where logit > 0 matches it.
double accuracy(const Value& logits, const Value& labels);

/// `prediction`, without a last axis of size 1 that `target` does not have.
Value shaped_like(const Value& prediction, const Value& target);

}  // namespace backflow
