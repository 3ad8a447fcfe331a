"""The most that the reference firmware may take with the default model."""

_MEMORY = {"ram_bytes": 160 << 10, "flash_bytes": 576 << 10}
BUDGETS = {
    "cortex-m4": {"verify_instructions": 40_000_000, "frame_instructions": 60_000_000, **_MEMORY},
    "cortex-m55": {"verify_instructions": 12_000_000, "frame_instructions": 18_000_000, **_MEMORY},
}
