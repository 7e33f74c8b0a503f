"""Opening a saved model of any kind."""

from typing import Any

import maxent_fast
from maxent_fast.storage import FilePath, read_state


def load(path: FilePath) -> Any:
    """The model that `save` wrote to this path."""
    kind, state = read_state(path)
    return getattr(maxent_fast, kind)._from_state(state)
