// Views of memory that someone else owns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pmlt reads little-endian files in place"
#endif

namespace pmlt {

template <class T>
struct Span {
  T* data = nullptr;
  size_t size = 0;

  constexpr Span() = default;
  constexpr Span(T* first, size_t count) : data(first), size(count) {}
  template <size_t N>
  constexpr Span(T (&array)[N]) : data(array), size(N) {}
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  constexpr Span(Span<U> other) : data(other.data), size(other.size) {}

  constexpr T* begin() const { return data; }
  constexpr T* end() const { return data + size; }
  constexpr T& operator[](size_t index) const { return data[index]; }
  constexpr bool empty() const { return size == 0; }
};

using Bytes = Span<const uint8_t>;
using MutableBytes = Span<uint8_t>;

// These two take any alignment.
template <class T>
inline T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
inline void store(void* target, const T& value) {
  std::memcpy(target, &value, sizeof value);
}

}  // namespace pmlt
