#pragma once

#include <span>

// Functions over blocks of doubles, for references. Each is SLEEF's, at the host's vector width,
// and within 1.5 ULP of double; for lgamma of a negative number, within 1e-15. `y` may be `x`.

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
void tanh(In x, Out y);
void erf(In x, Out y);
void erfc(In x, Out y);
void lgamma(In x, Out y);

}  // namespace optest::wide
