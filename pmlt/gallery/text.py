"""A person's key and data, as the engine stores them."""

import unicodedata

from pmlt import native
from pmlt.errors import BadInput


def decode(stored: bytes) -> str:
    """Firmware may store any bytes, and they survive the way back."""
    return stored.decode("utf-8", "surrogateescape")


def key_of(person: str) -> bytes:
    """An accent gives the same key whether or not it was typed as a character of its own."""
    if not isinstance(person, str) or not person:
        raise BadInput(f"a person's key is text that is not empty, not {person!r}", "bad_key")
    most = native.core().KEY_BYTES
    if "\0" in person:
        raise BadInput(f"the key {person[:most]!r} has a null character", "bad_key")
    return _encode(unicodedata.normalize("NFC", person[: 4 * most]), most, "key", "bad_key")


def data_of(data: str) -> bytes:
    if not isinstance(data, str):
        raise BadInput(f"a person's data is text, not {data!r}")
    return _encode(data, native.core().DATA_BYTES, "data", "data_too_long")


def _encode(text: str, most: int, what: str, reason: str) -> bytes:
    try:
        encoded = text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise BadInput(f"the {what} {text[:most]!r} is not valid Unicode", reason) from error
    if len(encoded) > most:
        raise BadInput(f"the {what} {text[:most]!r} is longer than {most} bytes of UTF-8", reason)
    return encoded
