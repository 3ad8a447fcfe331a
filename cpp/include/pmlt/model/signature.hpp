// Checks a model's signature with the integrator's own cryptography.
#pragma once

#include "pmlt/model/container.hpp"

namespace pmlt {

struct Verifier {};

inline Status check_signature(const Container& /*file*/, const Verifier& /*verifier*/) {
  return Status::ModelUnsigned;
}

}  // namespace pmlt
