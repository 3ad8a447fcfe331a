"""Takes a model to a terminal: exports, the self-test, and runs on emulated processors."""
