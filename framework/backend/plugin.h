/* The interface of an optest plugin: a shared library that defines `optest_plugin`.
 *
 * This header is C, and needs only DLPack's. A new version only adds fields at the ends of these
 * structures, and plugins that were built on an earlier one still load. */
#ifndef OPTEST_PLUGIN_H
#define OPTEST_PLUGIN_H

/* NOLINTBEGIN(modernize-*): C has none of what those checks ask for. */
#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPTEST_PLUGIN_VERSION 3

/* What `run` returns. */
#define OPTEST_OK 0
#define OPTEST_UNSUPPORTED 1 /* skips the case */
#define OPTEST_ERROR 2       /* fails it, unless the call was illegal and had to be refused */

/* DLPack's type code for bool, which its older headers lack. */
#define OPTEST_DL_BOOL 6

/* Since version 2: the codes of the narrow floats, which are those of DLPack 1.1. int4 and uint4
 * are kDLInt and kDLUInt of 4 bits. Two 4-bit elements share a byte, and strides still count
 * elements: the element at distance n from the first is in byte n >> 1, in the low half if n is
 * even. */
#define OPTEST_DL_FLOAT8_E4M3FN 10
#define OPTEST_DL_FLOAT8_E4M3FNUZ 11
#define OPTEST_DL_FLOAT8_E5M2 12
#define OPTEST_DL_FLOAT8_E5M2FNUZ 13
#define OPTEST_DL_FLOAT8_E8M0FNU 14
#define OPTEST_DL_FLOAT4_E2M1FN 17
#define OPTEST_DL_HIFLOAT8 128 /* our own, as DLPack has none */

/* Only the fields that suit the attribute are set. */
typedef struct OptestAttribute {
  const char* name;
  int32_t is_none;         /* axis=none */
  int32_t count;           /* of `integers`: 1 for an integer or a bool */
  const int64_t* integers; /* a uint64 keeps its bits */
  double real;             /* any single number */
  const char* text;        /* a choice, or a type's name; otherwise NULL */
  DLDataType dtype;
} OptestAttribute;

/* What the case asks for. A hint that it does not give has a count of 0. */
typedef struct OptestTiling {
  int32_t view_count;
  const int64_t* view;
  int32_t tile_count;
  const int64_t* tile; /* for matmul: m0, m1, k0, k1, n0, n1 */
  int32_t cores;
  int32_t split_k;
} OptestTiling;

/* One of an operator's outputs. Since version 2. */
typedef struct OptestOutput {
  const char* name; /* empty for an optional output that is left out */
  DLTensor tensor;  /* poisoned, unless it is a written argument; NULL data if it is left out */
  /* For an argument that the kernel updates, the index of that input, which is the same memory.
   * Otherwise -1. */
  int32_t writes;
} OptestOutput;

/* A block of host memory that holds a tensor or the workspace, with the guards around it and the
 * gaps of its strides. Since version 3. */
typedef struct OptestStorage {
  void* data;
  size_t bytes;
} OptestStorage;

/* Tensors are in host memory. `data` is the first element, `byte_offset` is 0, and `strides` are
 * always given, in elements; they may be zero or negative. */
typedef struct OptestCall {
  const char* op;
  int32_t input_count;
  const DLTensor* inputs; /* an absent optional input has NULL data */
  DLTensor output;        /* poisoned; the first input itself, where a case runs in place */
  int32_t attribute_count;
  const OptestAttribute* const* attributes; /* all of them, defaults included */
  const OptestTiling* tiling;
  int32_t device;  /* from --device or --shard auto, or else 0 */
  void* workspace; /* poisoned and guarded */
  size_t workspace_bytes;

  /* For the plugin to set. */
  char error[512];       /* why it did not return OPTEST_OK */
  double device_seconds; /* left negative if it has no timer */

  /* Since version 2: every output, in the operator's order. `output` is the first one's tensor. */
  int32_t output_count;
  const OptestOutput* const* outputs;

  /* Since version 3: each storage once, though tensors may share one. mirror.h copies them to a
   * device. The workspace's is not there yet while `workspace_bytes` is being asked. */
  int32_t storage_count;
  const OptestStorage* storages;
  /* Set by --cold-caches. A plugin that has a timer should then clear its device's caches before
   * it starts that, and say so in `cleared_caches`. */
  int32_t wants_cold_caches;
  int32_t cleared_caches;
} OptestCall;

/* For the report. Each text starts out empty, and may stay so. Since version 3. */
typedef struct OptestDevice {
  char name[256];      /* the gate does not compare times from devices with different names */
  char libraries[256]; /* with their versions, separated by semicolons */
  char settings[256];  /* that trade precision for speed, as NAME=VALUE; likewise */
} OptestDevice;

typedef struct OptestPlugin {
  uint32_t version; /* OPTEST_PLUGIN_VERSION */
  int (*run)(OptestCall* call);
  size_t (*workspace_bytes)(const OptestCall* call); /* may be NULL */

  /* Since version 3. Each may be NULL. */
  int32_t (*device_count)(void); /* lets --shard auto share the devices out */
  void (*describe_device)(int32_t device, OptestDevice* description);
  /* Asked whenever `run` has not returned OPTEST_OK. NULL if the device still works, and otherwise
   * why not: the case then counts as a crash, and the next gets a new process. */
  const char* (*device_fault)(int32_t device);
} OptestPlugin;

extern __attribute__((visibility("default"))) const OptestPlugin optest_plugin;

/* NULL if the operator has no such attribute. */
static inline const OptestAttribute* optest_attribute(const OptestCall* call, const char* name) {
  for (int32_t i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i]->name, name) == 0) return call->attributes[i];
  }
  return NULL;
}

/* NULL if the operator has no such output, or if it is left out of this call. */
static inline const DLTensor* optest_output(const OptestCall* call, const char* name) {
  for (int32_t i = 0; i < call->output_count; ++i) {
    const OptestOutput* output = call->outputs[i];
    if (output->tensor.data != NULL && strcmp(output->name, name) == 0) return &output->tensor;
  }
  return NULL;
}

static inline int64_t optest_element_count(const DLTensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) count *= tensor->shape[axis];
  return count;
}

/* Whether it is present, of that type, and laid out in row-major order without gaps. */
static inline int optest_is_dense(const DLTensor* tensor, int code, int bits) {
  int64_t expected = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->shape[axis] > 1 && tensor->strides[axis] != expected) return 0;
    expected *= tensor->shape[axis];
  }
  return tensor->data != NULL && tensor->dtype.code == code && tensor->dtype.bits == bits;
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
