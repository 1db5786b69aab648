// GCC and Clang mangle the name of the function behind fmt::format_to differently, so Clang can't
// find it in a libfmt 9 that GCC built.

#include <fmt/format.h>

#if defined(__clang__) && FMT_VERSION / 10000 == 9
template void fmt::detail::vformat_to<char>(fmt::detail::buffer<char>&, fmt::string_view,
                                            fmt::format_args, fmt::detail::locale_ref);
#endif
