// Scratch memory inside the caller's workspace.
#pragma once

#include "pmlt/core/bytes.hpp"

namespace pmlt {

// Passed by value, so whatever a callee takes is free again when it returns. It does not check:
// each stage states its needs, and the engine compares their total with the workspace once.
class Arena {
 public:
  static constexpr size_t kAlignment = 32;

  Arena() = default;
  // Skips up to kAlignment - 1 bytes.
  explicit Arena(uint8_t* start)
      : next_(start + (0 - reinterpret_cast<uintptr_t>(start)) % kAlignment) {}

  // What take<T>(count) uses up.
  template <class T = uint8_t>
  static constexpr size_t bytes(size_t count) {
    return (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
  }

  template <class T = uint8_t>
  T* take(size_t count) {
    T* taken = reinterpret_cast<T*>(next_);
    next_ += bytes<T>(count);
    return taken;
  }

 private:
  uint8_t* next_ = nullptr;
};

}  // namespace pmlt
