"""Reading a pipe without waiting for more than has arrived."""

import os
import threading
from collections.abc import Iterator

# A pipe itself holds 64 kB. Reading this far ahead makes the pieces of a fast writer large, and lets a caller write
# this much before it reads any answer.
READ_AHEAD_BYTES = 1 << 24
READ_BYTES = 1 << 16


def arrivals(descriptor: int, most_bytes: int) -> Iterator[bytes]:
    """Each block is all that has arrived since the last, up to `most_bytes`."""
    waiting, changed = bytearray(), threading.Condition()
    ends: list[OSError | None] = []

    def read_ahead(own: int) -> None:
        error = None
        try:
            while block := os.read(own, READ_BYTES):
                with changed:
                    waiting.extend(block)
                    changed.notify()
                    changed.wait_for(lambda: len(waiting) < READ_AHEAD_BYTES)
        except OSError as failure:
            error = failure
        os.close(own)
        with changed:
            ends.append(error)
            changed.notify()

    threading.Thread(target=read_ahead, args=[os.dup(descriptor)], daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: waiting or ends)
            block = bytes(waiting[:most_bytes])
            del waiting[:most_bytes]
            changed.notify()
        if not block:
            break
        yield block
    if ends[0] is not None:
        raise ends[0]
