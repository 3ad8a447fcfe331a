// Reads one section of a model in place, checking as it goes.
#pragma once

#include "pmlt/core/bytes.hpp"
#include "pmlt/core/status.hpp"

namespace pmlt {

// A failure sticks. After one, number() gives its lower bound and array() gives null, so sizes
// stay harmless until the caller asks ok() or finish().
class Reader {
 public:
  // `section` starts at a multiple of 4 bytes.
  explicit Reader(Bytes section) : rest_(section) {}

  int32_t number(int32_t lowest, int32_t highest) {
    const auto* value = array<int32_t>(1, lowest, highest);
    return value != nullptr ? *value : lowest;
  }

  // Every array is padded to a multiple of 4 bytes.
  template <class T>
  const T* array(size_t count) {
    static_assert(alignof(T) <= 4);
    if (!require(count <= rest_.size / 4 * 4 / sizeof(T))) return nullptr;
    const auto* first = reinterpret_cast<const T*>(rest_.data);
    const size_t used = (count * sizeof(T) + 3) / 4 * 4;
    rest_ = {rest_.data + used, rest_.size - used};
    return first;
  }

  template <class T>
  const T* array(size_t count, int32_t lowest, int32_t highest) {
    const T* first = array<T>(count);
    for (size_t i = 0; ok_ && i < count; ++i) require(first[i] >= lowest && first[i] <= highest);
    return ok_ ? first : nullptr;
  }

  bool require(bool condition) { return ok_ = ok_ && condition; }
  bool ok() const { return ok_; }
  Bytes rest() const { return rest_; }

  // Ok if nothing failed and nothing is left over.
  Status finish() const { return ok_ && rest_.empty() ? Status::Ok : Status::ModelInvalid; }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace pmlt
