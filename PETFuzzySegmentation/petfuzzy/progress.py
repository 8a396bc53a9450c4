"""Lets long work report progress, and be cancelled, without knowing who is watching."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Gets what is being done and the fraction complete, if known. It may raise `Cancelled`.
Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of everything inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, fraction: float | None = None) -> None:
    if listener := _listener.get():
        listener(task, fraction)


def track(items: Sequence[T], task: str) -> Iterator[T]:
    """Yield the items, reporting before each."""
    for done, item in enumerate(items):
        report(task, done / len(items))
        yield item
