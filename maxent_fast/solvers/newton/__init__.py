"""Newton's method: one driver, with steps by Cholesky's method, conjugate gradients or a working set."""
