// lgamma by Stirling's series, at a few times the speed of SLEEF's, which is kept for the
// arguments near a root.

#include <algorithm>
#include <array>
#include <bit>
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

// Of a positive, normal number. It has no branch or call, so a loop around it vectorises.
double plain_log(double x) {
  constexpr uint64_t kRootHalf = 0x3FE6A09E667F3BCD;
  const uint64_t offset = std::bit_cast<uint64_t>(x) + (0x3FF0000000000000 - kRootHalf);
  const double exponent =
      std::bit_cast<double>(offset >> 52 | 0x4330000000000000) - (0x1p52 + 1023);
  const auto m = std::bit_cast<double>((offset & ~uint64_t{0} >> 12) + kRootHalf);
  const double s = (m - 1) / (m + 1);  // ln m = 2 atanh(s)
  const double z = s * s;
  const double z2 = z * z;
  const double z4 = z2 * z2;
  const double series =
      (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9)) +
      z4 * ((2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17)) + z4 * (2.0 / 19));
  return exponent * std::numbers::ln2 + (2 * s + s * z * series);
}

// Of Gamma(z) times `factor`. Within 2e-14 plus a few ULP, for z from 1e-300 to 1e300.
void lgamma_of_positive(const double* z, const double* factor, double* y, size_t count) {
  Piece shifted;
  Piece product;
  // In short loops, which the processor overlaps better than one long one.
  vectorised([=, w = shifted.data(), p = product.data()] {
    for (size_t i = 0; i < count; ++i) {
      const double small = z[i] < kShift ? z[i] : 1;
      // The factors pair up: (z + k)(z + 9 - k) = q + k (9 - k).
      const double q = small * (small + 9);
      const double all = q * (q + 8) * ((q + 14) * (q + 18)) * (q + 20);
      w[i] = z[i] < kShift ? z[i] + kShift : z[i];
      p[i] = (z[i] < kShift ? all : 1) / factor[i];
    }
    for (size_t i = 0; i < count; ++i) p[i] = plain_log(p[i]);
    for (size_t i = 0; i < count; ++i) y[i] = (w[i] - 0.5) * (plain_log(w[i]) - 1) - p[i];
    constexpr double kHalfLogTwoPi = 0.91893853320467274178;
    for (size_t i = 0; i < count; ++i) {
      const double t = 1 / w[i];
      const double s = t * t;
      const double s2 = s * s;
      const double series = (1.0 / 12 - s * (1.0 / 360)) + s2 * (1.0 / 1260 - s * (1.0 / 1680)) +
                            s2 * s2 * ((1.0 / 1188 - s * (691.0 / 360360)) + s2 * (1.0 / 156));
      y[i] += series * t + (kHalfLogTwoPi - 0.5);
    }
  });
}

void lgamma_piece(const double* x, double* y, size_t count) {
  Piece z;
  Piece sine;
  Piece result;
  // Gamma(x) Gamma(1 - x) = pi / sin(pi x), with x first brought into [-1/2, 1/2], exactly.
  vectorised([=, s = sine.data()] {
    for (size_t i = 0; i < count; ++i) {
      s[i] = std::numbers::pi * (x[i] < 0 ? x[i] - std::nearbyint(x[i]) : 0);
    }
  });
  if (std::any_of(x, x + count, [](double value) { return value < 0; })) {
    sin({sine.data(), count}, {sine.data(), count});
  }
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
    hard += static_cast<size_t>(magnitude < 0x1p-5) | static_cast<size_t>(sine[i] == 0) |
            static_cast<size_t>(std::abs(argument) < 1e-290) |
            static_cast<size_t>(!(std::abs(argument) < 1e300));
    y[i] = std::copysign(1.0, argument) * result[i];
  }
  careful_lgamma({z.data(), hard}, {z.data(), hard});
  for (size_t i = 0; i < hard; ++i) y[places[i]] = z[i];
}

}  // namespace

void lgamma(In x, Out y) {
  for (size_t first = 0; first < x.size(); first += kPiece) {
    lgamma_piece(&x[first], &y[first], std::min(kPiece, x.size() - first));
  }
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
