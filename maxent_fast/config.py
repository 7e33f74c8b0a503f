"""What this installation runs on."""

import platform
from importlib.metadata import version

from maxent_fast import __version__, kernels
from maxent_fast.base.threads import thread_count


def show_config() -> None:
    """Print the versions, the instruction set and the threads in use.

    Examples
    --------
    >>> from maxent_fast import show_config
    >>> show_config()  # doctest: +ELLIPSIS
    maxent_fast...
    """
    settings = {
        "maxent_fast": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "instruction set": f"{kernels.instruction_set()} (available: {', '.join(kernels.INSTRUCTION_SETS)})",
        "OpenMP": "yes" if kernels.machine.HAS_OPENMP else "no",
        "threads": thread_count(None),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    print("\n".join(f"{name:16} {value}" for name, value in settings.items()))
