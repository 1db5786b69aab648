#pragma once

// Internal: what this machine can do on all its threads. Each takes a moment to measure.

namespace optest {

// Bytes read plus bytes written, of a copy that is larger than the caches.
double measure_bytes_per_second();

// Of float32 multiply-adds on the widest vectors, each counted as two operations.
double measure_operations_per_second();

}  // namespace optest
