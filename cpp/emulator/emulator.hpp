// What a program under QEMU can ask of the PC: cortex_m.cpp on bare metal, linux.cpp on Linux.
#pragma once

#include "pmlt/core/face.hpp"
#include "pmlt/frame/frame.hpp"

// The program's own entry point. Its result is QEMU's exit status.
int run();

namespace emulator {

// A file in QEMU's working folder.
class File {
 public:
  enum Mode : uint8_t { Read, Update };

  File(const char* name, Mode mode);

  // Each is true only if it moved every byte.
  bool read(void* target, size_t size) const;
  bool write(const void* source, size_t size) const;
  bool seek(size_t position) const;

  // 0 if the file did not open.
  size_t size() const;

 private:
  int handle_;
};

// A grey picture, as picture_record() in pmlt/device/emulator.py writes it.
struct Picture {
  pmlt::Frame frame;
  pmlt::Landmarks landmarks;

  bool read(const File& file, pmlt::MutableBytes pixels) {
    int32_t sides[2];
    if (!file.read(sides, sizeof sides) || !file.read(&landmarks, sizeof landmarks)) return false;
    const auto size = static_cast<size_t>(sides[0] * sides[1]);
    frame = {{pixels.data, size}, sides[0], sides[1]};
    return size <= pixels.size && file.read(pixels.data, size);
  }

  const pmlt::Landmarks* supplied_landmarks() const {
    return landmarks.count != 0 ? &landmarks : nullptr;
  }
};

// To standard error.
void print(const char* text);

inline void print(int64_t number) {
  char text[21] = {};
  char* first = text + 20;
  for (int64_t rest = number; rest != 0 || *first == 0; rest /= 10) {
    *--first = static_cast<char>('0' + (rest < 0 ? -(rest % 10) : rest % 10));
  }
  if (number < 0) *--first = '-';
  print(first);
}

// 16 MiB outside the processor, where a board would have its flash and its camera's buffer.
pmlt::MutableBytes external_memory();

// Counts instructions, up to 1.3 billion. Always 0 on Linux.
class Stopwatch {
 public:
  Stopwatch();
  int64_t instructions() const;

 private:
  uint32_t start_;
};

// The most stack that has been in use since reset. Always 0 on Linux.
size_t stack_bytes();

}  // namespace emulator
