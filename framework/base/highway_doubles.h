// Internal: vectors of doubles, for each pass that base/highway.h makes over a source file.

#if defined(OPTEST_HIGHWAY_DOUBLES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPTEST_HIGHWAY_DOUBLES_H
#undef OPTEST_HIGHWAY_DOUBLES_H
#else
#define OPTEST_HIGHWAY_DOUBLES_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace optest::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
inline constexpr hn::ScalableTag<double> kDoubles;
inline constexpr hn::RebindToSigned<decltype(kDoubles)> kIntegers;
inline constexpr int64_t kLanes = hn::MaxLanes(kDoubles);
using Vector = hn::Vec<decltype(kDoubles)>;

HWY_INLINE Vector splat(double value) { return hn::Set(kDoubles, value); }
HWY_INLINE double sum(Vector v) { return hn::GetLane(hn::SumOfLanes(kDoubles, v)); }
HWY_INLINE double greatest(Vector v) { return hn::GetLane(hn::MaxOfLanes(kDoubles, v)); }

}  // namespace optest::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
