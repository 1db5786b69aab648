// lgamma by Stirling's series, at a few times the speed of SLEEF's, which is kept for the
// arguments near a root.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "optest/base/simd.h"
#include "optest/ops/common/wide_math.h"

namespace optest::wide {
namespace {

constexpr size_t kPiece = 512;
using Piece = std::array<double, kPiece>;

// Gamma(z + 1) = z Gamma(z) carries z this far up, from where the series is exact in double.
constexpr int kShift = 10;

// Within 2e-14 plus a few ULP, for positive, finite arguments of up to 1e300.
void lgamma_of_positive(const double* z, const double* divisor, double* y, size_t count) {
  Piece shifted;
  Piece product;
  vectorised([=, w = shifted.data(), p = product.data()] {
    for (size_t i = 0; i < count; ++i) {
      const double small = z[i] < kShift ? z[i] : 1;
      // The factors pair up: (z + k)(z + 9 - k) = q + k (9 - k).
      const double q = small * (small + 9);
      const double all = q * (q + 8) * ((q + 14) * (q + 18)) * (q + 20);
      w[i] = z[i] < kShift ? z[i] + kShift : z[i];
      p[i] = (z[i] < kShift ? all : 1) / divisor[i];
    }
  });
  log({product.data(), count}, {product.data(), count});
  log({shifted.data(), count}, {y, count});
  vectorised([=, w = shifted.data(), p = product.data()] {
    constexpr double kHalfLogTwoPi = 0.91893853320467274178;
    for (size_t i = 0; i < count; ++i) {
      const double t = 1 / w[i];
      const double s = t * t;
      const double series =
          1.0 / 12 +
          s * (-1.0 / 360 +
               s * (1.0 / 1260 + s * (-1.0 / 1680 +
                                      s * (1.0 / 1188 + s * (-691.0 / 360360 + s * (1.0 / 156))))));
      y[i] = ((w[i] - 0.5) * (y[i] - 1) - p[i]) + (series * t + (kHalfLogTwoPi - 0.5));
    }
  });
}

void lgamma_piece(const double* x, double* y, size_t count) {
  Piece z;
  Piece sine;
  Piece result;
  // Gamma(x) Gamma(1 - x) = pi / sin(pi x), with x first brought into [-1/2, 1/2], exactly.
  vectorised([=, s = sine.data()] {
    for (size_t i = 0; i < count; ++i)
      s[i] = std::numbers::pi * (x[i] < 0 ? x[i] - std::nearbyint(x[i]) : 0);
  });
  if (std::any_of(x, x + count, [](double value) { return value < 0; }))
    sin({sine.data(), count}, {sine.data(), count});
  vectorised([=, s = sine.data(), positive = z.data()] {
    for (size_t i = 0; i < count; ++i) {
      positive[i] = x[i] < 0 ? 1 - x[i] : x[i];
      s[i] = x[i] < 0 ? std::abs(s[i]) * std::numbers::inv_pi : 1;
    }
  });
  lgamma_of_positive(z.data(), sine.data(), result.data(), count);

  // Near a root the terms cancel, and the poles and the ends of the range need care.
  std::array<uint16_t, kPiece> places;
  size_t hard = 0;
  for (size_t i = 0; i < count; ++i) {
    const double argument = x[i];
    const double magnitude = std::abs(result[i]);
    places[hard] = static_cast<uint16_t>(i);
    z[hard] = argument;
    hard += static_cast<size_t>(magnitude < 0x1p-5) | static_cast<size_t>(!(magnitude < 1e300)) |
            static_cast<size_t>(std::abs(argument) < 1e-300);
    y[i] = std::copysign(1.0, argument) * result[i];
  }
  careful_lgamma({z.data(), hard}, {z.data(), hard});
  for (size_t i = 0; i < hard; ++i) y[places[i]] = z[i];
}

}  // namespace

void lgamma(In x, Out y) {
  for (size_t first = 0; first < x.size(); first += kPiece)
    lgamma_piece(&x[first], &y[first], std::min(kPiece, x.size() - first));
}

void rough_lgamma(In x, Out y) {
  Piece ones;
  Piece z;
  ones.fill(1);
  for (size_t first = 0; first < x.size(); first += kPiece) {
    const size_t count = std::min(kPiece, x.size() - first);
    std::copy_n(&x[first], count, z.begin());
    lgamma_of_positive(z.data(), ones.data(), &y[first], count);
  }
}

}  // namespace optest::wide
