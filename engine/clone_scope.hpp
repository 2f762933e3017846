#pragma once

#include <map>

#include "parameter.hpp"

namespace backflow {

/// Within its scope, copying a Parameter on this thread constructs a new one with the same value. Two copies of one
/// parameter are still one parameter.
class CloneScope {
 public:
  CloneScope();
  CloneScope(const CloneScope&) = delete;
  CloneScope& operator=(const CloneScope&) = delete;
  ~CloneScope() { close(); }

  void close() const;
  /// Throws if one of the parameters is not a clone, such as one that the model holds by pointer or reference.
  void require_cloned(const std::vector<Parameter>& parameters) const;

 private:
  friend class Parameter;
  /// Outside any scope, it returns `original`.
  static const Parameter& find_or_make_clone(const Parameter& original);

  std::map<Index, Parameter> clones_;  // The key is the id of the original.
  Index last_original_id_;
};

}  // namespace backflow
