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
constexpr double kHalfLogTwoPi = 0.91893853320467274178;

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

// sin(pi x) / pi for x from 0 to 1/2, by Taylor's series.
double sin_pi_over_pi(double x) {
  static constexpr std::array kSeries = [] {
    std::array<double, 11> terms{1};
    for (size_t k = 1; k < terms.size(); ++k) {
      terms[k] = -terms[k - 1] / static_cast<double>(2 * k * (2 * k + 1));
    }
    return terms;
  }();
  const double z = std::numbers::pi * x * (std::numbers::pi * x);
  const double z2 = z * z;
  const double z4 = z2 * z2;
  const auto pair = [z](size_t k) { return kSeries[k] + z * kSeries[k + 1]; };
  return x + x * z * (pair(1) + z2 * pair(3) + z4 * (pair(5) + z2 * pair(7) + z4 * pair(9)));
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
  vectorised([=, s = sine.data(), positive = z.data()] {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) {
      const double reflection = sin_pi_over_pi(std::abs(x[i] - std::nearbyint(x[i])));
      positive[i] = x[i] < 0 ? 1 - x[i] : x[i];
      s[i] = x[i] < 0 ? reflection : 1;
    }
  });
  lgamma_of_positive(z.data(), sine.data(), result.data(), count);

  // Near a root the terms cancel, and the poles and the ends of the range need care.
  std::array<int64_t, kPiece> is_hard;
  vectorised([=, s = sine.data(), r = result.data(), kept = z.data(), flags = is_hard.data()] {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) {
      kept[i] = x[i];
      flags[i] = static_cast<int64_t>(std::abs(r[i]) < 0x1p-5) | static_cast<int64_t>(s[i] == 0) |
                 static_cast<int64_t>(std::abs(x[i]) < 1e-290) |
                 static_cast<int64_t>(!(std::abs(x[i]) < 1e300));
      y[i] = std::copysign(1.0, x[i]) * r[i];
    }
  });
  std::array<uint16_t, kPiece> places;
  size_t hard = 0;
  for (size_t i = 0; i < count; ++i) {
    places[hard] = static_cast<uint16_t>(i);
    hard += is_hard[i];
  }
  for (size_t i = 0; i < hard; ++i) z[i] = z[places[i]];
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
  vectorised([x, y] {
#pragma omp simd
    for (size_t i = 0; i < x.size(); ++i) {
      // Stirling's series alternates, so it falls short where it ends on a negative term.
      const double t = 1 / x[i];
      const double series = t * (1.0 / 12 - t * t * (1.0 / 360));
      const double value = (x[i] - 0.5) * (plain_log(x[i]) - 1) + (kHalfLogTwoPi - 0.5) + series;
      y[i] = value < 0 ? std::min(value + 6e-4, 0.0) : value;
    }
  });
}

}  // namespace optest::wide
