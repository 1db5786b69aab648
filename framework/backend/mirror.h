/* Mirrors a plugin's call in device memory.
 *
 * Whole storages travel both ways: inputs, poisoned outputs, the workspace, and the guards around
 * each. So an element that is never written, a stray write and a changed input are all found on a
 * device as they are on the host.
 *
 *   OptestMirror mirror;
 *   if (optest_mirror_open(&mirror, call, &memory) != OPTEST_OK) return OPTEST_ERROR;
 *   launch(optest_mirror_pointer(&mirror, call->inputs[0].data), ...);
 *   return optest_mirror_close(&mirror);
 */
#ifndef OPTEST_MIRROR_H
#define OPTEST_MIRROR_H

/* NOLINTBEGIN(modernize-*): C has none of what those checks ask for. */
#include <stdio.h>
#include <stdlib.h>

#include "optest/backend/plugin.h"

/* A device's memory. A buffer is whatever stands for it: an address, or a handle such as cl_mem. */
typedef struct OptestDeviceMemory {
  void* context;                                  /* is handed to each function */
  void* (*allocate)(void* context, size_t bytes); /* NULL if it fails */
  void (*release)(void* context, void* buffer);
  /* These return the device's error code, or 0, once the copy and all work before it are done. */
  int (*upload)(void* context, void* buffer, const void* host, size_t bytes);
  int (*download)(void* context, void* host, void* buffer, size_t bytes);
} OptestDeviceMemory;

typedef struct OptestMirror {
  OptestCall* call;
  OptestDeviceMemory memory;
  void** buffers; /* one for each of the call's storages */
} OptestMirror;

typedef struct OptestDevicePlace {
  void* buffer;
  size_t byte_offset;
} OptestDevicePlace;

/* Frees the device's copies, and brings nothing back. A closed mirror is left alone. */
static inline void optest_mirror_discard(OptestMirror* mirror) {
  for (int32_t i = 0; mirror->buffers != NULL && i < mirror->call->storage_count; ++i) {
    if (mirror->buffers[i] != NULL) {
      mirror->memory.release(mirror->memory.context, mirror->buffers[i]);
    }
  }
  free((void*)mirror->buffers);
  mirror->buffers = NULL;
}

/* Internal. */
static inline int optest_mirror_fail(OptestMirror* mirror, const char* what, size_t bytes,
                                     int code) {
  char* error = mirror->call->error;
  const size_t room = sizeof mirror->call->error;
  const size_t used = (size_t)snprintf(error, room, "can't %s (%zu bytes)", what, bytes);
  if (code != 0) snprintf(error + used, room - used, ": error %d", code);
  optest_mirror_discard(mirror);
  return OPTEST_ERROR;
}

/* Copies every storage to the device. After OPTEST_ERROR, `call->error` says why, and the mirror is
 * closed. */
static inline int optest_mirror_open(OptestMirror* mirror, OptestCall* call,
                                     const OptestDeviceMemory* memory) {
  const size_t count = (size_t)call->storage_count;
  mirror->call = call;
  mirror->memory = *memory;
  mirror->buffers = (void**)calloc(count, sizeof(void*));
  if (mirror->buffers == NULL) {
    return optest_mirror_fail(mirror, "allocate", count * sizeof(void*), 0);
  }
  for (int32_t i = 0; i < call->storage_count; ++i) {
    const OptestStorage storage = call->storages[i];
    void* buffer = mirror->buffers[i] = memory->allocate(memory->context, storage.bytes);
    if (buffer == NULL) {
      return optest_mirror_fail(mirror, "allocate on the device", storage.bytes, 0);
    }
    const int code = memory->upload(memory->context, buffer, storage.data, storage.bytes);
    if (code != 0) return optest_mirror_fail(mirror, "copy to the device", storage.bytes, code);
  }
  return OPTEST_OK;
}

/* Where a tensor's `data`, or the workspace, lies on the device. For an absent tensor the buffer is
 * NULL. */
static inline OptestDevicePlace optest_mirror_place(const OptestMirror* mirror, const void* host) {
  OptestDevicePlace place = {NULL, 0};
  for (int32_t i = 0; i < mirror->call->storage_count; ++i) {
    const OptestStorage storage = mirror->call->storages[i];
    const uintptr_t offset = (uintptr_t)host - (uintptr_t)storage.data;
    if (offset < storage.bytes) {
      place.buffer = mirror->buffers[i];
      place.byte_offset = offset;
    }
  }
  return place;
}

/* The same as an address, for a device whose buffers are addresses. */
static inline void* optest_mirror_pointer(const OptestMirror* mirror, const void* host) {
  const OptestDevicePlace place = optest_mirror_place(mirror, host);
  return place.buffer != NULL ? (char*)place.buffer + place.byte_offset : NULL;
}

/* Copies every storage back, and frees the device's. Returns what `run` should. */
static inline int optest_mirror_close(OptestMirror* mirror) {
  for (int32_t i = 0; i < mirror->call->storage_count; ++i) {
    const OptestStorage storage = mirror->call->storages[i];
    const int code = mirror->memory.download(mirror->memory.context, storage.data,
                                             mirror->buffers[i], storage.bytes);
    if (code != 0) return optest_mirror_fail(mirror, "copy from the device", storage.bytes, code);
  }
  optest_mirror_discard(mirror);
  return OPTEST_OK;
}
/* NOLINTEND(modernize-*) */

#endif
