// Start-up and semihosting for QEMU's MPS2 AN386 (Cortex-M4) and MPS3 AN547 (Cortex-M55).
#include <algorithm>

#include "emulator.hpp"

using Handler = void (*)();

// From cortex_m.ld.
extern "C" {
extern uint32_t stack_bottom[], stack_top[], data_image[], data_start[], data_end[], bss_end[];
extern Handler constructors_start[], constructors_end[];
[[noreturn]] void reset();
}

namespace {

#ifdef __ARM_ARCH_8M_MAIN__
constexpr uintptr_t kExternal = 0x60000000, kCounter = 0x49302018;
constexpr int64_t kCounterMegahertz = 20;
#else
constexpr uintptr_t kExternal = 0x21000000, kCounter = 0x40028018;
constexpr int64_t kCounterMegahertz = 25;
#endif
constexpr int64_t kNanosecondsPerInstruction = 128;  // QEMU's -icount shift=7
constexpr uint32_t kUnusedStack = 0x57AC57AC;
constexpr int kFaultStatus = 70;

template <class T>
T* at(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

volatile uint32_t& reg(uintptr_t address) { return *at<uint32_t>(address); }

// Arm's "Semihosting for AArch32 and AArch64" defines the calls.
enum Call { Open = 1, Print = 4, Write = 5, Read = 6, Seek = 10, Length = 12, Exit = 32 };

int semihost(Call call, const void* block) {
  register int result asm("r0") = call;
  register const void* argument asm("r1") = block;
  asm volatile("bkpt 0xAB" : "+r"(result) : "r"(argument) : "memory");
  return result;
}

template <class... Words>
int request(Call call, Words... words) {
  const uintptr_t block[] = {(uintptr_t)words...};
  return semihost(call, block);
}

[[noreturn]] void leave(int status) {
  constexpr int kApplicationExit = 0x20026;
  for (;;) request(Exit, kApplicationExit, status);
}

void fault() {
  emulator::print("processor fault\n");
  leave(kFaultStatus);
}

// The other faults are off after reset, and so become hard faults.
[[gnu::used, gnu::section(".vectors")]] const struct {
  const void* stack;
  Handler on_reset, on_nmi, on_hard_fault;
} kVectors{stack_top, reset, fault, fault};

[[noreturn, gnu::noinline]] void start() {
  uint32_t* in_use;
  asm("mov %0, sp" : "=r"(in_use));
  for (volatile uint32_t* word = stack_bottom; word < in_use; ++word) *word = kUnusedStack;
  std::copy_n(data_image, data_end - data_start, data_start);
  std::fill(data_end, +bss_end, 0);
  std::for_each(+constructors_start, +constructors_end, [](Handler construct) { construct(); });
  leave(run());
}

}  // namespace

void reset() {
#ifdef __ARM_FEATURE_MVE
  reg(0xE000ED88) = 0xF << 20;                  // CPACR: Helium is off after reset.
  reg(0xE000ED14) = reg(0xE000ED14) | 1 << 19;  // CCR: so is the cache of low-overhead loops.
  asm volatile("dsb\n isb" ::: "memory");
#endif
  start();
}

namespace emulator {

File::File(const char* name, Mode mode) {
  constexpr int kModes[] = {1, 3};  // rb, r+b
  handle_ = request(Open, name, kModes[mode], std::strlen(name));
}

bool File::read(void* target, size_t size) const {
  return request(Call::Read, handle_, target, size) == 0;
}

bool File::write(const void* source, size_t size) const {
  return request(Write, handle_, source, size) == 0;
}

bool File::seek(size_t position) const { return request(Seek, handle_, position) == 0; }

size_t File::size() const { return static_cast<size_t>(std::max(request(Length, handle_), 0)); }

void print(const char* text) { semihost(Print, text); }

pmlt::MutableBytes external_memory() { return {at<uint8_t>(kExternal), 16 << 20}; }

Stopwatch::Stopwatch() : start_(reg(kCounter)) {}

int64_t Stopwatch::instructions() const {
  return int64_t{reg(kCounter) - start_} * 1000 / (kCounterMegahertz * kNanosecondsPerInstruction);
}

size_t stack_bytes() {
  const uint32_t* deepest =
      std::find_if(+stack_bottom, +stack_top, [](uint32_t word) { return word != kUnusedStack; });
  return static_cast<size_t>(stack_top - deepest) * sizeof *deepest;
}

}  // namespace emulator
