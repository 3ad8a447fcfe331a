"""Keys, and the engine's seal and open callbacks: XChaCha20-Poly1305 from PyNaCl's libsodium."""

import os
from pathlib import Path
from typing import Any

from nacl._sodium import ffi, lib

from pmlt import files, native
from pmlt.errors import BadInput
from pmlt.signing import KeyLike, read_key

_KEY_BYTES = 32
_FUNCTIONS = (
    "crypto_aead_xchacha20poly1305_ietf_encrypt",
    "crypto_aead_xchacha20poly1305_ietf_decrypt",
    "randombytes",
)


def make_key(path: Path) -> bytes:
    """Writes a new key for galleries and exports, never over an old one."""
    if os.path.lexists(path):
        raise BadInput(f"{path} exists, and a key is never overwritten", "exists")
    files.check_output(path)
    key = os.urandom(_KEY_BYTES)
    files.replace(path, f"pmlt-gallery-key {key.hex()}\n".encode(), private=True)
    return key


def cipher_for(key: KeyLike) -> Any:
    """The engine calls libsodium directly, as opening a gallery decrypts every picture's head."""
    lib.sodium_init()
    addresses = (int(ffi.cast("uintptr_t", ffi.addressof(lib, name))) for name in _FUNCTIONS)
    return native.core().Cipher(read_key(key, "gallery"), *addresses)
