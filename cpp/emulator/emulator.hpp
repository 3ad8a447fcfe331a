// What a program under QEMU can ask of the PC: cortex_m.cpp on bare metal, linux.cpp on Linux.
#pragma once

#include "pmlt/core/bytes.hpp"

// The program's own entry point. Its result is QEMU's exit status.
int run();

namespace emulator {

// A file in QEMU's working folder.
class File {
 public:
  enum Mode : uint8_t { Read, Update, Create };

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
