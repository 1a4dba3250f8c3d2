// Structs that start with their own size, so that the caller and the library may be of different releases.
#pragma once

#include "capi/translate.h"

namespace kiln::capi {

/// How errors speak of a struct.
struct StructName {
  std::string_view type;
  std::string_view initializer = {};  ///< The function that fills one, if there is one.
};

/// Throws InvalidArgument for a size that no release's struct has.
void check_struct_size(size_t size, StructName name);
/// Copies the fields that both sides know. Throws InvalidArgument if `given` sets any other.
void read_struct(const void* given, void* known, size_t known_size, StructName name);
/// Throws the same if a reserved field is set, so that a later release may give it a meaning.
void check_reserved(int32_t reserved, StructName name);
/// Fills `size` bytes, with zeros for the fields that this library lacks.
void write_struct(void* target, size_t size, const void* known, size_t known_size, StructName name);

/// The fields that an older, shorter struct lacks keep their defaults.
template <class T>
T widened(const T* given, StructName name, T defaults = {}) {
  read_struct(given, &defaults, sizeof(T), name);
  if constexpr (requires { defaults.reserved; }) check_reserved(defaults.reserved, name);
  return defaults;
}

template <class T>
void initialize(T* options, size_t size, const T& defaults, StructName name) {
  write_struct(&required(options, "options"), size, &defaults, sizeof(T), name);
}

/// Fills a struct whose size the caller has set.
template <class T>
void fill(T* target, const T& whole, StructName name) {
  write_struct(target, required(target, name.type).struct_size, &whole, sizeof(T), name);
}

}  // namespace kiln::capi
