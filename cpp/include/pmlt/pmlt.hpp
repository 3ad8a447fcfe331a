// Everything that a device needs.
#pragma once

#include "pmlt/engine.hpp"
