#pragma once

#include "optest/op/operator.h"

namespace optest {

// Internal: what the contract's `limit` clauses say of the output that the call is judged on.
inline OperatorLimit own_limit_of(const Call& call, const Contract& contract) {
  const Signature& signature = call.signature;
  return contract.limit_for(signature.op->name, signature.data_type(),
                            signature.op->output_name(signature.output_index));
}

}  // namespace optest
