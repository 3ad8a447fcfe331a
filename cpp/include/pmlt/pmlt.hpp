// Everything that a device needs.
#pragma once

#include "pmlt/engine.hpp"
#include "pmlt/gallery/attempt.hpp"
#include "pmlt/gallery/gallery.hpp"
#include "pmlt/self_test.hpp"
