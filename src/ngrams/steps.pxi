# Two Newton steps on a forest of nested features, each solved by one sweep up and one down.
#
# `word_step` holds the normalisers still. The Hessian then splits into a tree for each word, whose nodes share the
# expected count. That step crawls where a context's weights should all rise together, because the normaliser rises
# with them. `context_step` makes exactly those moves.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from common.prior cimport Prior, Priors, clip, prior_at, priors_of, shrink

# The loss as a function of a shift s of all the scores below a node: slope · s + curvature/2 · s².
ctypedef struct Parabola:
    double curvature, slope

ctypedef struct Block:
    double rest  # the expected count of the words that the context does not move
    double curvature, inherited_curvature, slope, ridge
    double gain  # how much of a shift of the parent acts like a shift of this context

cdef double MIN_CURVATURE = 1e-12
# Under L1, a weight this near to zero would soon stop there, so it takes no part in the shift of its context.
cdef double NEARLY_ZERO = 0.02


cdef inline double best_weight(Parabola below, double weight, Prior prior) noexcept nogil:
    return shrink(below.curvature * weight - below.slope, prior.l1) / (below.curvature + prior.l2)


cdef class Forest:
    """Nodes are numbered as in a tree's n-grams. Those after the unigrams have their weights `skipped` places later."""

    cdef const int32_t[::1] parents, context_parents
    cdef const int64_t[::1] starts
    cdef const double[::1] totals, observed
    cdef Py_ssize_t n_words, skipped
    cdef double[::1] memory

    def __init__(self, parents, starts, context_parents, totals, observed, skipped, memory):
        """`totals` counts the words that follow each context. Between steps, `memory` may serve something else."""
        self.parents, self.starts, self.context_parents, self.totals = parents, starts, context_parents, totals
        self.observed, self.n_words, self.skipped = observed, starts[1], skipped
        self.memory = memory
        if memory.nbytes < max(len(parents) * sizeof(Parabola), len(totals) * sizeof(Block)):
            raise ValueError("The forest needs more working memory.")

    cdef inline Py_ssize_t feature(self, Py_ssize_t node) noexcept nogil:
        return node if node < self.n_words else node + self.skipped

    def word_step(self, penalty, const double[::1] weights, const double[::1] gradient, double damping,
                  double[::1] weights_out):
        """With a `damping` of 1, each L1 term is passed up as a parabola above it, so the step goes downhill."""
        cdef Priors priors = priors_of(penalty)
        cdef Parabola* below = <Parabola*>&self.memory[0]
        cdef Parabola own
        cdef Prior prior
        cdef Py_ssize_t node, j, parent, n = self.parents.shape[0]
        cdef double expected, best, prior_force, inherited, shift, tamed
        with nogil:
            memset(below, 0, n * sizeof(Parabola))
            for node in range(n - 1, -1, -1):
                j, parent = self.feature(node), self.parents[node]
                prior, expected = prior_at(priors, j), gradient[j] + self.observed[j]
                own = Parabola(max(below[node].curvature + expected, MIN_CURVATURE), below[node].slope + gradient[j])
                below[node] = own
                if parent >= 0:
                    best = best_weight(own, weights[j], prior)
                    prior_force = prior.l2 * fabs(best) + damping * prior.l1 + 1e-300
                    if prior.l1 == 0:
                        below[parent].curvature += own.curvature * prior.l2 / (own.curvature + prior.l2) - expected
                    else:
                        below[parent].curvature += (
                            own.curvature * prior_force / (own.curvature * fabs(best) + prior_force) - expected
                        )
                    below[parent].slope += own.slope + own.curvature * (best - weights[j]) - gradient[j]
            for node in range(n):
                # On the way down, each node's shift is stored in place of its slope.
                j, parent = self.feature(node), self.parents[node]
                inherited = below[parent].slope if parent >= 0 else 0
                best = best_weight(below[node], weights[j] - inherited, prior_at(priors, j))
                shift = inherited + best - weights[j]
                if shift > 1 and best != 0:
                    # The parabola takes exp(s) for 1 + s, which far overshoots a long step up.
                    tamed = best - (shift - 1 - log(shift))
                    best = tamed if tamed * best > 0 or prior_at(priors, j).l1 == 0 else 0
                weights_out[j], below[node].slope = best, inherited + best - weights[j]
        PyErr_CheckSignals()

    def context_step(self, penalty, const double[::1] weights, const double[::1] gradient, double damping,
                     double[::1] weights_out):
        """Shift the weights of each context together, by at most 1."""
        cdef Priors priors = priors_of(penalty)
        cdef Block* blocks = <Block*>&self.memory[0]
        cdef Block* block
        cdef Block* parent
        cdef Py_ssize_t h, node, j, n = self.totals.shape[0]
        cdef double followed, inherited, step, moved
        with nogil:
            for h in range(n):
                self.describe(blocks, h, priors, &weights[0], &gradient[0], damping)
            for h in range(n - 1, -1, -1):
                block = blocks + h
                block.curvature = max(block.curvature, 0.0) + block.inherited_curvature
                if h:
                    parent = blocks + self.context_parents[h]
                    followed = block.gain * block.ridge / (block.curvature + block.ridge)
                    parent.inherited_curvature += block.gain * followed * block.curvature
                    parent.slope += followed * block.slope
            for h in range(n):
                # On the way down, each block's shift is stored in place of its slope.
                block = blocks + h
                inherited = block.gain * blocks[self.context_parents[h]].slope if h else 0
                step = clip(-(block.slope + block.curvature * inherited) / (block.curvature + block.ridge), -1, 1)
                block.slope = inherited + step
                for node in range(self.starts[h], self.starts[h + 1]):
                    j = self.feature(node)
                    moved = weights[j] + step if moves(weights[j], prior_at(priors, j)) else weights[j]
                    weights_out[j] = moved if moved * weights[j] > 0 or prior_at(priors, j).l1 == 0 else 0
        PyErr_CheckSignals()

    cdef inline void describe(self, Block* blocks, Py_ssize_t h, Priors priors, const double* weights,
                              const double* gradient, double damping) noexcept nogil:
        """Fill in a context's block, and take its part out of its parent's."""
        cdef Py_ssize_t node, j, up
        cdef Prior prior
        cdef Block* parent
        cdef double expected, mass = 0, parents_mass = 0, unmatched = 0, parents_unmatched = 0
        cdef double slope = 0, ridge = MIN_CURVATURE, gain = 0, rest, curvature
        for node in range(self.starts[h], self.starts[h + 1]):
            j = self.feature(node)
            prior = prior_at(priors, j)
            if not moves(weights[j], prior):
                continue
            expected = gradient[j] + self.observed[j]
            mass += expected
            slope += gradient[j] + prior.l2 * weights[j] + (prior.l1 if weights[j] > 0 else -prior.l1)
            ridge += prior.l2 + damping * prior.l1 / max(fabs(weights[j]), 1.0)
            if h:
                up = self.feature(self.parents[node])
                parents_mass += gradient[up] + self.observed[up]
                if not moves(weights[up], prior_at(priors, up)):
                    unmatched += expected
                    parents_unmatched += gradient[up] + self.observed[up]
        rest = max(self.totals[h] - mass, 0.0)
        curvature = mass * rest / self.totals[h]
        if h:
            # The regression of "the parent moves this word" on "this context moves it".
            parent = blocks + self.context_parents[h]
            gain = (parent.rest - parents_unmatched) / max(self.totals[self.context_parents[h]] - parents_mass, 1e-9)
            gain = max(min(gain, 1.0) - unmatched / max(mass, 1e-9), 0.0)
            parent.curvature -= gain * gain * curvature
            parent.slope -= gain * slope
        blocks[h] = Block(rest, curvature, 0, slope, ridge, gain)


cdef inline bint moves(double weight, Prior prior) noexcept nogil:
    return fabs(weight) > NEARLY_ZERO or prior.l1 == 0
