#pragma once

#include "basic_ops.hpp"
#include "primitive.hpp"

namespace backflow {

/// An op that stores the names of its columns.
struct HasColumns {
  virtual ~HasColumns() = default;
  virtual const ColumnNames& columns() const = 0;
};

/// get_columns(x) == expected, without allocating.
bool has_columns(const Value& x, const ColumnNames& expected);

/// Columns of a table.
struct Data final : AliasOp, HasColumns {
  explicit Data(ColumnNames columns);
  const ColumnNames& columns() const override { return columns_; }
  const std::string* get_label() const override { return &label_; }

 private:
  ColumnNames columns_;
  std::string label_;
};

}  // namespace backflow
