// What the door needs from its hardware. To port the firmware, write this for your board.
#pragma once

#include "pmlt/pmlt.hpp"

// The door, in door.cpp. The start-up code calls it.
int run();

namespace board {

inline constexpr size_t kGalleryFlashBytes = 1 << 20;

// Why the door woke up.
struct Request {
  enum Kind : uint8_t {
    Identify,  // Someone stepped up.
    Verify,    // Someone showed a badge.
    Enroll,    // These three come from an administrator.
    Remove,
    Import,
  };

  Kind kind = Identify;
  pmlt::Text key;
};

struct Capture {
  pmlt::Frame frame;
  const pmlt::Landmarks* landmarks = nullptr;  // from a camera that finds faces by itself
  bool live = false;                           // from the liveness sensor
};

// The model's partition, mapped into memory.
pmlt::Bytes model();
// The keys that may sign the model, with an Ed25519 verifier. Null accepts any model.
const pmlt::Verifier* verifier();
pmlt::Storage gallery_flash();
// Encrypts the gallery. An empty one leaves it in the clear.
pmlt::Sealer sealer();
// The camera's buffer, before the first capture.
pmlt::MutableBytes idle_memory();

// Sleeps until something happens. False when the power goes.
bool wait(Request& request);
// The next frame of the present visitor. False once they have left.
bool capture(Capture& capture);
// The records that an Import brings.
pmlt::Source records();

void unlock();
void show(const pmlt::Decision& decision);
void show(const char* action, pmlt::Status status);

}  // namespace board
