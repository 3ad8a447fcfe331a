"""The terminal recipe's matcher, between natural units and the model file's."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pmlt.modelfile.container import array

POSITIONS = 49
COSINE_ONE = 1 << 16  # in raw scores
LOCAL_ONE = 192  # the length of a local vector

_NAT = 128
# Each field's count, type and steps for one unit.
_FIELDS = [
    (1, "<i4", 256),
    (1, "<i4", 256 * COSINE_ONE / (_NAT * POSITIONS)),
    (1, "<i4", 1),
    (POSITIONS, "<i2", (_NAT << 14) / LOCAL_ONE**2),
    (POSITIONS, "<i2", _NAT),
    (POSITIONS, "<i2", _NAT),
    (9, "<i2", _NAT),
    (18, "<i2", _NAT),
]


class MatcherSection(NamedTuple):
    """raw score = code weight x the codes' cosine + map weight x mean nats for each position."""

    code_weight: float
    map_weight: float
    relevance: float  # the people that the model's own background counts for, against a site's
    gains: NDArray[np.floating]
    offsets: NDArray[np.floating]
    strangers: NDArray[np.floating]  # each position's emission for a stranger
    shifts: NDArray[np.floating]
    steps: NDArray[np.floating]

    def section(self) -> bytes:
        fields = zip(self, _FIELDS, strict=True)
        return b"".join(array(np.asarray(value) * unit, kind) for value, (_, kind, unit) in fields)

    @classmethod
    def read(cls, section: bytes) -> Self:
        values, at = [], 0
        for count, kind, unit in _FIELDS:
            stored = np.frombuffer(section, kind, count, at)
            values.append(stored.squeeze() / unit)
            at += -(-stored.nbytes // 4) * 4
        return cls._make(values)
