"""One person stepping up to the door."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from pmlt.engine import natives
from pmlt.errors import BadInput
from pmlt.face import Face
from pmlt.gallery.results import Decision


class Attempt:
    """Takes a bounded number of frames, which share one rate. `Gallery.attempt` makes it."""

    def __init__(self, gallery: Callable[[], Any], state: Any) -> None:
        self._gallery, self._state = gallery, state
        self._lock = threading.Lock()  # A veto from another thread must not be overwritten.

    def add(self, face: Face | None) -> Decision:
        """Uses up a frame, and gives the decision so far. None is a frame with no usable face."""
        probe = None if face is None else natives([face])[0]
        with self._lock:
            return Decision.from_native(self._gallery().add_frame(self._state, probe))

    def liveness(self, live: bool) -> None:
        """The result of the caller's own check. One failure ends the attempt for good."""
        # A sensor's score of 0.02, or its "no", would count as true.
        known = isinstance(live, bool | np.bool_)
        with self._lock:
            self._state.liveness(known and bool(live))
        if not known:
            raise BadInput(f"liveness is True or False, not {live!r}")

    def __bool__(self) -> bool:
        """True only when accepted, as its decision is."""
        return self.decision.accepted

    @property
    def done(self) -> bool:
        """Whether more frames can change nothing."""
        with self._lock:
            return bool(self._state.done())

    @property
    def decision(self) -> Decision:
        with self._lock:
            return Decision.from_native(self._state.decision())
