#pragma once

// Clang 22 calls this after a dynamically scheduled loop. Debian 12's default OpenMP library is
// older than the call, and has nothing to clean up there.
extern "C" [[gnu::weak]] void __kmpc_dispatch_deinit(void* /*location*/, int /*thread*/) {}
