# SciPy's BLAS for matrices that lie by rows, which it takes for their transposes. Fits hold it to one thread.

from scipy.linalg.cython_blas cimport dgemm, sgemm


cdef inline void add_matrix_product(
    size_t item_size, double scale, const void* left, int left_pitch, bint left_transposed, const void* right,
    int right_pitch, bint right_transposed, void* out, int out_pitch, int height, int width, int depth,
) noexcept nogil:
    """out += scale · left · right, for numbers of that size in bytes. `out` is height × width."""
    cdef char of_left = b"T" if left_transposed else b"N", of_right = b"T" if right_transposed else b"N"
    cdef float single_scale = scale, single_one = 1
    cdef double one = 1
    if height == 0 or width == 0 or depth == 0:
        return
    if item_size == sizeof(float):
        sgemm(&of_right, &of_left, &width, &height, &depth, &single_scale, <float*>right, &right_pitch, <float*>left,
              &left_pitch, &single_one, <float*>out, &out_pitch)
    else:
        dgemm(&of_right, &of_left, &width, &height, &depth, &scale, <double*>right, &right_pitch, <double*>left,
              &left_pitch, &one, <double*>out, &out_pitch)
