"""The engine's seal and open callbacks, from libsodium's XChaCha20-Poly1305."""

import os
from pathlib import Path

from nacl import bindings
from nacl.exceptions import CryptoError

from pmlt import files
from pmlt.errors import BadInput
from pmlt.signing import KeyLike, read_key

_NONCE_BYTES = bindings.crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
_KEY_BYTES = bindings.crypto_aead_xchacha20poly1305_ietf_KEYBYTES


def make_key(path: Path) -> bytes:
    """Writes a new key for galleries and exports, never over an old one."""
    if os.path.lexists(path):
        raise BadInput(f"{path} exists, and a key is never overwritten", "exists")
    key = os.urandom(_KEY_BYTES)
    files.replace(path, f"pmlt-gallery-key {key.hex()}\n".encode(), private=True)
    return key


class Box:
    """A tag is the random nonce and then the authenticator."""

    def __init__(self, key: KeyLike) -> None:
        self._key = read_key(key, "gallery")

    def seal(self, bound: bytes, text: bytes) -> bytes:
        """The encrypted text, and then its tag."""
        nonce = os.urandom(_NONCE_BYTES)
        sealed = bindings.crypto_aead_xchacha20poly1305_ietf_encrypt(text, bound, nonce, self._key)
        return sealed[: len(text)] + nonce + sealed[len(text) :]

    def open(self, bound: bytes, text: bytes, tag: bytes) -> bytes | None:
        nonce, proof = tag[:_NONCE_BYTES], tag[_NONCE_BYTES:]
        try:
            return bindings.crypto_aead_xchacha20poly1305_ietf_decrypt(
                text + proof, bound, nonce, self._key
            )
        except CryptoError:
            return None
