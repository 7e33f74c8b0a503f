# Cython's memoryview code, which the other modules share. It has no public names.
