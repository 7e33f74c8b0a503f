# The proximal operator of the penalty, which turns dual ascent's running sums u into weights:
#
#     w = clip(mean + shrink(u − mean, threshold), lower, upper)

from libc.math cimport INFINITY
from common.prior cimport clip, shrink
from common.simd cimport LANES, load, real, real_data, vec, vec_max, vec_min

ctypedef struct Setting:
    # One vector that serves all weights, or a value for each weight and a vector more.
    const real* values
    Py_ssize_t step

ctypedef struct Prox:
    Setting threshold, mean, lower, upper


cdef inline Setting setting_of(const real[::1] values) noexcept:
    return Setting(real_data(values), values.shape[0] > LANES)


cdef inline const real* setting_at(Setting setting, Py_ssize_t place) noexcept nogil:
    return setting.values + place * setting.step


cdef Prox prox_of(terms) except *:
    """The caller keeps the terms alive."""
    return Prox(setting_of(terms.threshold), setting_of(terms.mean), setting_of(terms.lower), setting_of(terms.upper))


cdef bint only_shrinks(Prox prox) noexcept:
    """Whether all weights have one threshold, and neither a mean nor a bound."""
    if prox.threshold.step or prox.mean.step or prox.lower.step or prox.upper.step:
        return False
    return prox.mean.values[0] == 0 and -prox.lower.values[0] == prox.upper.values[0] == INFINITY


cdef inline vec prox_vector(Prox prox, const real* sums, Py_ssize_t place) noexcept nogil:
    cdef vec mean = load(setting_at(prox.mean, place)), threshold = load(setting_at(prox.threshold, place))
    cdef vec distance = load(sums + place) - mean
    cdef vec weight = mean + (distance - vec_min(vec_max(distance, -threshold), threshold))
    return vec_min(vec_max(weight, load(setting_at(prox.lower, place))), load(setting_at(prox.upper, place)))


cdef inline real prox_one(Prox prox, const real* sums, Py_ssize_t place) noexcept nogil:
    cdef real mean = setting_at(prox.mean, place)[0]
    cdef double weight = mean + shrink(sums[place] - mean, setting_at(prox.threshold, place)[0])
    return clip(weight, setting_at(prox.lower, place)[0], setting_at(prox.upper, place)[0])
