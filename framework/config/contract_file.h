#pragma once

#include <string>

#include "optest/accuracy/contract.h"

namespace optest {

namespace pb {
class Contract;
}
class Place;

// A preset's name, or the path of a contract file. Throws Error.
Contract load_contract(const std::string& preset_or_path);

// Internal: the contract with the clauses in `text` added after its own. Throws Error.
Contract with_clauses(Contract contract, const std::string& text);

// Internal: for a contract inside another file.
Contract read_contract(const pb::Contract& message, const Place& place, const std::string& name);

}  // namespace optest
