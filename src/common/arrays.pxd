# The first element of an array, or NULL for None. The caller keeps the array alive.

from libc.stdint cimport int32_t, int64_t


cdef inline const int32_t* int32_data(const int32_t[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]


cdef inline const int64_t* int64_data(const int64_t[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]


cdef inline const double* double_data(const double[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]


cdef inline const float* float_data(const float[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]
