"""An adapter per peer. `solvers(task)` names the peer's ways to fit that task, the likeliest winner first."""
