"""Detectors of work that stalls the event loop. Neither reads a clock, so a busy machine cannot fail them."""

import selectors
import sys
import traceback
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from blockbuster import BlockBuster

import willdo

SOURCE = str(Path(willdo.__file__).parent)


# willdo notices edited settings, prompts and skills by `os.stat`, which takes microseconds. Whether another
# thread holds a lock at a given instant is a matter of timing.
ALLOWED = ("os.stat", "threading.Lock.acquire", "threading.Lock.acquire_lock")


@contextmanager
def blocking_calls():
    """Yields the set of blocking calls, such as file reads, sleeps and SQL, that willdo makes on a loop.

    They are collected and not raised, since the server would catch the error.
    """
    found, detector = set(), BlockBuster()

    def record(name, is_harmless, /, *args, **kwargs):
        if name not in ALLOWED and not is_harmless(*args, **kwargs):
            frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
            own = [frame for frame in frames if frame.f_code.co_filename.startswith(SOURCE)]
            is_import = any(frame.f_code.co_name == "_find_and_load" for frame in frames)
            if own and not is_import:
                found.add(f"{name} in {_describe(own[:3])}")
        return True

    for name, function in detector.functions.items():
        function.can_block_predicate = partial(record, name, function.can_block_predicate)
    detector.activate()
    try:
        yield found
    finally:
        detector.deactivate()


class LongestIteration:
    """Finds the iteration of this thread's event loop that makes the most Python function calls.

    The count stands in for computing time. It misses time that is spent inside a single C function.
    """

    def __init__(self):
        self.calls = 0
        self.where = ""
        self._count = 0

    def __enter__(self):
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *_):
        sys.settrace(None)

    def _on_call(self, frame, *_):
        self._count = 0 if frame.f_code is selectors.DefaultSelector.select.__code__ else self._count + 1
        if self._count > self.calls:
            self.calls = self._count
            if self.calls % 1_000 == 0:
                self.where = _describe(one for one, _ in traceback.walk_stack(frame))


def _describe(frames):
    return " < ".join([frame.f_code.co_qualname for frame in frames][:8])
