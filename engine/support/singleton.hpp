#pragma once

namespace backflow {

/// An object that is never destroyed, so that the destructors of globals can use it.
template <class T>
union NoDestructor {
  constexpr NoDestructor() : object() {}
  ~NoDestructor() {}  // NOLINT(modernize-use-equals-default): the default would destroy the object.
  T object;
};
template <class T>
constinit inline NoDestructor<T> singleton_storage;

/// The one instance of a stateless type, such as an op without attributes.
template <class T>
inline constexpr T& singleton = singleton_storage<T>.object;

}  // namespace backflow
