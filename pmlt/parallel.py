"""Spreads work over local cores or a Dask cluster, through one code path."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from pmlt.errors import BadInput

Item = TypeVar("Item")
Result = TypeVar("Result")

_client: ContextVar[Any] = ContextVar("client", default=None)
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


def cores() -> int:
    """PMLT_THREADS, or else every core that this process may use."""
    if wanted := os.environ.get("PMLT_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise BadInput(f"PMLT_THREADS is {wanted!r}, but must be a whole number from 1")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Sends every `map` in the block to the Dask scheduler at `address`. None stays local."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError as error:
        raise BadInput("a cluster needs Dask: install pmlt with its 'cluster' extra") from error
    with ExitStack() as stack:
        try:
            resolve_address(address)  # A client with a bad address fails again as it is destroyed.
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            stack.enter_context(client).wait_for_workers(1, timeout=_WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise BadInput(f"no Dask scheduler with workers at {address}: {error}") from error
        stack.callback(_client.reset, _client.set(client))
        yield


def map(
    function: Callable[[Item], Result], items: Iterable[Item], batch: int = 1
) -> Iterator[Result]:
    """Yields `function(item)` in order, with only a few batches under way at a time.

    Locally it runs on threads, so it should release the GIL. For a cluster it must pickle, and
    may run twice if a worker dies. Bind shared arguments with `partial`: they travel once.
    """
    client = _client.get()
    with ExitStack() as stack:
        if client is not None:
            workers = max(1, sum(client.nthreads().values()))
            # Unlike scattered data, a task is run again when the worker that held it is lost.
            shared = client.submit(partial(_identity, function), pure=False)

            def submit(some: list[Item]) -> Any:
                return client.submit(partial(_apply, items=some), shared, pure=False)
        elif (workers := cores()) > 1:
            from concurrent.futures import ThreadPoolExecutor

            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)

            def submit(some: list[Item]) -> Any:
                return pool.submit(_apply, function, some)
        else:
            yield from (function(item) for item in items)
            return
        remaining = iter(items)
        pending: deque[Any] = deque()
        while some := list(itertools.islice(remaining, batch)):
            pending.append(submit(some))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _identity(value: Item) -> Item:
    return value


def _apply(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]
