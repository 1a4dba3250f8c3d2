// Writes HTML in which text cannot become markup.
#pragma once

#include <fmt/format.h>

#include <string>
#include <type_traits>

namespace kiln::report {

struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

/// Fit for an element's content or a quoted attribute. Control characters and bytes that are not UTF-8 become
/// U+FFFD.
std::string escaped(std::string_view text);

template <class T>
auto as_markup(const T& value) {
  if constexpr (std::is_same_v<T, Html>) {
    return std::string_view(value.markup);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return escaped(value);
  }
}

/// As fmt::format, but every argument that is neither Html nor a number is escaped.
template <class... Args>
Html html(fmt::format_string<decltype(as_markup(std::declval<Args>()))...> pattern, const Args&... args) {
  return {fmt::format(pattern, as_markup(args)...)};
}

/// A whole document, which needs no other file and may load none.
std::string page(std::string_view title, const Html& body);

}  // namespace kiln::report
