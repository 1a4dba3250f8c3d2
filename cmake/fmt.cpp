// fmt's out-of-line half. With FMT_HEADER_ONLY it would add seconds to every file that formats anything, and
// conda-forge ships no static fmt.
#include <fmt/format-inl.h>

template auto fmt::locale_ref::get<std::locale>() const -> std::locale;
template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
