#pragma once

#include <span>

// Functions over blocks of doubles, for references. Each runs at the host's vector width, and is
// within 2 ULP of double unless it says otherwise. Most are SLEEF's. `y` may be `x`.

namespace optest::wide {

using In = std::span<const double>;
using Out = std::span<double>;

void exp(In x, Out y);
void exp2(In x, Out y);
void expm1(In x, Out y);
void log(In x, Out y);
void log2(In x, Out y);
void log10(In x, Out y);
void log1p(In x, Out y);
void sin(In x, Out y);
void cos(In x, Out y);
void tan(In x, Out y);
void sinh(In x, Out y);
void cosh(In x, Out y);
void asin(In x, Out y);
void acos(In x, Out y);
void atan(In x, Out y);
void asinh(In x, Out y);
void acosh(In x, Out y);
void atanh(In x, Out y);
void cbrt(In x, Out y);
void tanh(In x, Out y);
void erf(In x, Out y);
void erfc(In x, Out y);
// To 12 digits; for a negative argument, plus 2e-15.
void lgamma(In x, Out y);
// For a limit, and finite arguments of 1 or more: up to 6e-4 nearer to zero than the truth.
void rough_lgamma(In x, Out y);
// SLEEF's, which is slow. For a negative argument it may be off by a further 1e-15.
void careful_lgamma(In x, Out y);

}  // namespace optest::wide
