/* `cast` between a narrow type and float32, for any strides. It is written from plugin.h alone, and
 * takes only values that the narrow type holds. `device` chooses what it does wrong. */
#include <math.h>
#include <stdio.h>

#include "optest/backend/plugin.h"

enum { kHalvesSwapped = 1, kOnePastTheEnd };

static int64_t distance_of(const DLTensor* tensor, int64_t index) {
  int64_t distance = 0;
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    distance += index % tensor->shape[axis] * tensor->strides[axis];
    index /= tensor->shape[axis];
  }
  return distance;
}

static float small_float(int code, int exponent_bits, int fraction_bits, int bias) {
  const int exponent = code >> fraction_bits & ((1 << exponent_bits) - 1);
  const int digits = (code & ((1 << fraction_bits) - 1)) + (exponent > 0 ? 1 << fraction_bits : 0);
  const float value = ldexpf((float)digits, (exponent > 0 ? exponent : 1) - bias - fraction_bits);
  return code >> (exponent_bits + fraction_bits) ? -value : value;
}

static float decode(DLDataType type, int code) {
  switch (type.code) {
    case kDLInt:
      return (float)(code < 8 ? code : code - 16);
    case kDLUInt:
      return (float)code;
    case OPTEST_DL_FLOAT8_E4M3FN:
      return small_float(code, 4, 3, 7);
    case OPTEST_DL_FLOAT8_E4M3FNUZ:
      return small_float(code, 4, 3, 8);
    case OPTEST_DL_FLOAT8_E5M2:
      return small_float(code, 5, 2, 15);
    case OPTEST_DL_FLOAT8_E5M2FNUZ:
      return small_float(code, 5, 2, 16);
    case OPTEST_DL_FLOAT8_E8M0FNU:
      return ldexpf(1, code - 127);
    case OPTEST_DL_FLOAT4_E2M1FN:
      return small_float(code, 2, 1, 1);
    default:
      return NAN;
  }
}

static int load(const DLTensor* tensor, int64_t distance) {
  const uint8_t* bytes = tensor->data;
  if (tensor->dtype.bits == 8) return bytes[distance];
  return bytes[distance >> 1] >> 4 * (distance & 1) & 0xF;
}

static void store(const DLTensor* tensor, int64_t distance, int code) {
  const int whole = tensor->dtype.bits == 8;
  uint8_t* byte = (uint8_t*)tensor->data + (whole ? distance : distance >> 1);
  const int shift = distance & 1 ? 4 : 0;
  *byte = (uint8_t)(whole ? code : (*byte & ~(0xF << shift)) | code << shift);
}

static int run(OptestCall* call) {
  const DLTensor* x = &call->inputs[0];
  const DLTensor* y = &call->output;
  const DLDataType to = optest_attribute(call, "to")->dtype;
  if (to.code != y->dtype.code || to.bits != y->dtype.bits) return OPTEST_ERROR;
  if (to.code == OPTEST_DL_HIFLOAT8) {
    snprintf(call->error, sizeof call->error, "hifloat8, of %d bits", to.bits);
    return OPTEST_UNSUPPORTED;
  }
  const int swap = call->device == kHalvesSwapped;
  const int64_t count = optest_element_count(x);
  for (int64_t i = 0; i < count; ++i) {
    if (to.code == kDLFloat) {
      ((float*)y->data)[distance_of(y, i)] = decode(x->dtype, load(x, distance_of(x, i) ^ swap));
      continue;
    }
    int code = 0;
    while (code < 255 && decode(to, code) != ((const float*)x->data)[distance_of(x, i)]) ++code;
    store(y, distance_of(y, i) ^ swap, code);
  }
  if (call->device != kOnePastTheEnd) return OPTEST_OK;
  if (to.code == kDLFloat) {
    ((float*)y->data)[count] = 0;
  } else {
    store(y, count, 0);
  }
  return OPTEST_OK;
}

const OptestPlugin optest_plugin = {OPTEST_PLUGIN_VERSION, run, NULL};
