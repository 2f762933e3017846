#include "clone_scope.hpp"

#include "parameter_state.hpp"
#include "support/throw_error.hpp"

namespace backflow {
namespace {

constinit thread_local CloneScope* active_clone_scope = nullptr;

}  // namespace

CloneScope::CloneScope() : last_original_id_(Parameter(0).id()) { active_clone_scope = this; }

void CloneScope::close() const {
  if (active_clone_scope == this) active_clone_scope = nullptr;
}

void CloneScope::require_cloned(const std::vector<Parameter>& parameters) const {
  for (const Parameter& p : parameters) {
    if (p.id() > last_original_id_) continue;
    throw_error("clone", "copying the model does not copy {}; hold its layers by value, not by pointer",
                p.get_state().get_description());
  }
}

const Parameter& CloneScope::find_or_make_clone(const Parameter& original) {
  if (!active_clone_scope || original.id() > active_clone_scope->last_original_id_) return original;
  std::map<Index, Parameter>& clones = active_clone_scope->clones_;
  if (const auto clone = clones.find(original.id()); clone != clones.end()) return clone->second;
  const std::string& name = original.get_state().name;
  const Parameter clone =
      original.is_buffer() ? Parameter::make_buffer(original, name) : Parameter(original.value(), name);
  clone.get_metadata() = original.get_metadata();
  return clones.emplace(original.id(), clone).first->second;
}

}  // namespace backflow
