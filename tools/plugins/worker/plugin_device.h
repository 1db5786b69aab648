#pragma once

#include <optional>
#include <string>

#include "unpacked_call.h"

// What a plugin can say about its devices, since version 3.

namespace optest {

// The one that the greeting asks for. Throws Error if the plugin counts its devices, and lacks it.
int choose_device(const OptestPlugin& plugin, const Json& greeting);

// As a reply's `device`.
Json describe_device(const OptestPlugin& plugin, int device);

// Why the device no longer works, if the plugin says so.
std::optional<std::string> device_fault(const OptestPlugin& plugin, int device);

}  // namespace optest
