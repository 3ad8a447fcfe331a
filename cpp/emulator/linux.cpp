// The services of emulator.hpp from Linux, under qemu-user or on the PC itself.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "emulator.hpp"

int main() { return run(); }

namespace emulator {

File::File(const char* name, Mode mode) : handle_(open(name, mode == Read ? O_RDONLY : O_RDWR)) {}

bool File::read(void* target, size_t size) const {
  return ::read(handle_, target, size) == static_cast<ssize_t>(size);
}

bool File::write(const void* source, size_t size) const {
  return ::write(handle_, source, size) == static_cast<ssize_t>(size);
}

bool File::seek(size_t position) const {
  return lseek(handle_, static_cast<off_t>(position), SEEK_SET) >= 0;
}

size_t File::size() const {
  struct stat facts{};
  return fstat(handle_, &facts) == 0 ? static_cast<size_t>(facts.st_size) : 0;
}

void print(const char* text) { (void)std::fputs(text, stderr); }

pmlt::MutableBytes external_memory() {
  alignas(32) static uint8_t memory[16 << 20];
  return memory;
}

Stopwatch::Stopwatch() : start_(0) {}
int64_t Stopwatch::instructions() const { return start_; }
size_t stack_bytes() { return 0; }

}  // namespace emulator
