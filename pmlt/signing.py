"""Ed25519 keys and signed models (docs/format/signature.md). PyNaCl does the cryptography."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from pmlt import files, native
from pmlt.device import selftest
from pmlt.errors import BadInput, BadModel
from pmlt.modelfile.container import numbers, pack, unpack

KeyLike: TypeAlias = str | os.PathLike[str] | bytes  # a key file, or the key's 32 bytes

HIGHEST_REVISION = 2**31 - 1
_ED25519 = 1
_KEY_BYTES = 32
_KEY_ID_BYTES = 8
_SIGNATURE_BYTES = 64
_CHECKSUM_BYTES = 4


class Signature(NamedTuple):
    revision: int
    key_id: str  # how the public key starts, in hexadecimal


class Trust:
    """Which models to accept: those that one of `keys` signed, from `oldest_revision` on."""

    def __init__(self, keys: KeyLike | Iterable[KeyLike], oldest_revision: int = 0) -> None:
        listed = [keys] if isinstance(keys, str | os.PathLike | bytes) else keys
        self.keys = [read_key(key, "public") for key in listed]
        self.oldest_revision = _checked_revision(oldest_revision)

    def check(self, file: bytes) -> None:
        """Raises BadModel unless a terminal with these keys would accept the signature."""
        native.core().check_signature(file, b"".join(self.keys), self.oldest_revision, _verify)


def make_keys(secret: Path, public: Path) -> bytes:
    """Writes a new pair, never over an old one, and gives the public key."""
    for path in (secret, public):
        if os.path.lexists(path):
            raise BadInput(f"{path} exists, and a key is never overwritten", "exists")
    key = SigningKey.generate()
    files.replace(secret, f"pmlt-secret-key {bytes(key).hex()}\n".encode(), private=True)
    files.replace(public, f"pmlt-public-key {bytes(key.verify_key).hex()}\n".encode())
    return bytes(key.verify_key)


def sign(file: bytes, secret: KeyLike, revision: int) -> bytes:
    """The model with this signature in place of any other. Its templates stay valid."""
    selftest.run(file)  # Every terminal would refuse it after the update.
    key = SigningKey(read_key(secret, "secret"))
    claim = numbers(_ED25519, _checked_revision(revision)) + bytes(key.verify_key)[:_KEY_ID_BYTES]
    sections = unpack(file)
    draft = pack({**sections, "SIGN": claim + bytes(_SIGNATURE_BYTES)})
    proof = key.sign(draft[: -_SIGNATURE_BYTES - _CHECKSUM_BYTES]).signature
    return pack({**sections, "SIGN": claim + proof})


def same_model(first: bytes, second: bytes) -> bool:
    """Whether they differ at most in their signatures."""
    return unpack(first) | {"SIGN": b""} == unpack(second) | {"SIGN": b""}


def claimed_signature(file: bytes) -> Signature | None:
    """What the model says, unchecked. None if it is not signed."""
    try:
        revision, key_id = native.core().signature(file)
    except BadModel as error:
        if error.reason == "model_unsigned":
            return None
        raise
    return Signature(revision, key_id.hex())


def _verify(key: bytes, message: bytes, signature: bytes) -> bool:
    try:
        VerifyKey(key).verify(message, signature)
    except BadSignatureError:
        return False
    return True


def _checked_revision(revision: int) -> int:
    if not isinstance(revision, int) or not 0 <= revision <= HIGHEST_REVISION:
        raise BadInput(f"a revision is a whole number from 0 to {HIGHEST_REVISION}")
    return revision


def read_key(source: KeyLike, kind: str) -> bytes:
    if isinstance(source, bytes):
        if len(source) != _KEY_BYTES:
            raise BadInput(f"a {kind} key has {_KEY_BYTES} bytes", "bad_key")
        return source
    try:
        with Path(source).open(encoding="utf-8-sig", errors="replace") as file:
            found = re.fullmatch(r"\s*pmlt-(\w+)-key\s+([0-9a-fA-F]{64})\s*", file.read(1024))
    except OSError as error:
        raise BadInput(f"{source}: {error.strerror}", "unreadable") from error
    if found is None:
        form = f"'pmlt-{kind}-key' and 64 hexadecimal digits, in UTF-8"
        raise BadInput(f"{source} is not a {kind} key, which is {form}", "bad_key")
    if found[1] != kind:
        raise BadInput(f"{source} is a {found[1]} key, but the {kind} key is needed", "bad_key")
    return bytes.fromhex(found[2])
