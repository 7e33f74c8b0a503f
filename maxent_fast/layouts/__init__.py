"""Ways to store f(x, y). A layout owns arrays, checks their indices once, and calls the kernels."""
