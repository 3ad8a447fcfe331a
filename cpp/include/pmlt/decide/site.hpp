// What the people before one camera have in common.
#pragma once

#include "pmlt/core/face.hpp"

namespace pmlt {

// Exact sums over one code for each person, so the order of enrolment does not matter and a
// removal leaves no trace. It can be stored as it is.
struct Site {
  int32_t people = 0;
  int32_t sums[kCodeBytes] = {};
  int32_t apart = 0;  // Not 0 if a reference's owner may be missing from these people.

  void add(const uint8_t* code) { change(code, 1); }
  void remove(const uint8_t* code) { change(code, -1); }

 private:
  void change(const uint8_t* code, int32_t sign) {
    people += sign;
    for (size_t i = 0; i < kCodeBytes; ++i) sums[i] += sign * static_cast<int8_t>(code[i]);
  }
};

}  // namespace pmlt
