# The probabilities of a state's choices. Templates are scored no more often than what they read can change:
# once for each type of token, once for each position, or once for each state.
#
# Uses common/scratch.pxi, common/keys.pxi, text/templates.pxi, text/tokens.pxi, text/transitions.pxi.

from cython.parallel cimport prange
from libc.math cimport log
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset
from common.simd cimport add_scaled, exponentiate, gather, largest_score, padded, prefetch, real, real_data
from common.work cimport team, threads_for

cdef enum:
    BY_POSITION, BY_STATE, FIRST_BY_TYPE


ctypedef struct Model:
    Buckets predicates
    const real* weights
    const int32_t* all_choices
    const Group* groups
    Py_ssize_t n_choices, pitch, n_groups
    const real* type_scores  # type × group × pitch


cdef class Classifier:
    """The weights for one kind of decision: a row of zeros, then a row for each predicate, in whole vectors.

    `groups` holds the templates scored by position, those scored by state, and then a group for each place whose
    templates are scored by type.
    """

    cdef Model model
    cdef Scratch group_memory
    cdef object owned

    def __init__(self, list groups, KeyTable predicates, const real[::1] weights, Py_ssize_t n_choices):
        cdef const int32_t[::1] choices = np.arange(n_choices, dtype=np.int32)
        cdef Py_ssize_t g
        self.group_memory = Scratch(1, len(groups) * sizeof(Group))
        cdef Group* copies = <Group*>self.group_memory.part(0)
        for g in range(len(groups)):
            copies[g] = (<TemplateGroup?>groups[g]).group
        self.owned = groups, predicates, weights, choices
        self.model = Model(
            predicates.buckets, real_data(weights), &choices[0], copies, n_choices, padded(n_choices), len(groups), NULL
        )

    cdef object score_types(self, Text text, int n_threads):
        cdef Py_ssize_t t, n_types = text.table.shape[0]
        cdef Py_ssize_t stride = (self.model.n_groups - FIRST_BY_TYPE) * self.model.pitch
        scores = np.empty(n_types * stride + 1, np.float32)
        cdef real[::1] scores_out = scores
        cdef int _n_parts = threads_for(500.0 * n_types, n_threads)
        for t in prange(n_types, nogil=True, num_threads=team(_n_parts), schedule="dynamic", chunksize=128):
            score_type(&self.model, &text.table[t, 0], &scores_out[t * stride])
        return scores


cdef inline void find_rows(const Model* model, const uint64_t* keys, Py_ssize_t n, int32_t* rows_out) noexcept nogil:
    """Every row is asked for before any is read, so that the waits for memory overlap."""
    cdef Py_ssize_t k
    for k in range(n):
        rows_out[k] = bucket_for(model.predicates, keys[k]).rank
        prefetch(model.weights + rows_out[k] * model.pitch)
        prefetch(model.weights + (rows_out[k] + 1) * model.pitch - 1)


cdef inline void sum_rows(const Model* model, const int32_t* rows, Py_ssize_t n, real* scores_out) noexcept nogil:
    gather(model.weights, model.pitch, model.pitch, rows, NULL, n, scores_out)


cdef void score_type(const Model* model, const uint64_t* views, real* scores_out) noexcept nogil:
    cdef uint64_t keys[<int>Limit.MAX_TEMPLATES]
    cdef int32_t rows[<int>Limit.MAX_TEMPLATES]
    cdef Py_ssize_t g, n = 0
    for g in range(FIRST_BY_TYPE, model.n_groups):
        extract_type(model.groups + g, views, keys + n)
        fetch_buckets(model.predicates, keys + n, model.groups[g].n_templates)
        n += model.groups[g].n_templates
    find_rows(model, keys, n, rows)
    n = 0
    for g in range(FIRST_BY_TYPE, model.n_groups):
        sum_rows(model, rows + n, model.groups[g].n_templates, scores_out + (g - FIRST_BY_TYPE) * model.pitch)
        n += model.groups[g].n_templates


cdef inline void add_type_scores(
    const Model* model, bint on_stack, const State* state, const Sentence* sentence, real* scores
) noexcept nogil:
    cdef Py_ssize_t g, row, n_places = model.n_groups - FIRST_BY_TYPE
    cdef const Atom* place
    for g in range(n_places):
        place = model.groups[FIRST_BY_TYPE + g].atoms
        if (place.depth != NONE) == on_stack:
            row = type_at(place, state, sentence) * n_places + g
            add_scaled(scores, 1, model.type_scores + row * model.pitch, model.pitch)


ctypedef struct Choices:
    const int32_t* labels
    Py_ssize_t count


ctypedef struct Workspace:
    real* shared  # the scores that all states have in common, if they face this decision at this position
    int32_t decision, position
    real* scores
    real* logs


cdef real weigh(
    const Model* model, const State* state, const Sentence* sentence, Choices choices, Workspace* work
) noexcept nogil:
    """Store in `work.logs` each choice's log-probability, given that one of them is made. Return the largest."""
    cdef uint64_t keys[<int>Limit.MAX_TEMPLATES]
    cdef int32_t rows[<int>Limit.MAX_TEMPLATES]
    cdef bint is_new_place = work.position != state.position or work.decision != state.decision
    cdef Py_ssize_t c, n_own = model.groups[BY_STATE].n_templates
    cdef Py_ssize_t n_shared = model.groups[BY_POSITION].n_templates if is_new_place else 0
    cdef real top, log_total
    if choices.count == 1:
        work.logs[0] = 0
        return 0
    if is_new_place:
        extract(model.groups + <int>BY_POSITION, state, sentence, keys)
        fetch_buckets(model.predicates, keys, n_shared)
    extract(model.groups + <int>BY_STATE, state, sentence, keys + n_shared)
    fetch_buckets(model.predicates, keys + n_shared, n_own)
    if is_new_place:
        work.position, work.decision = state.position, state.decision
        memset(work.shared, 0, model.pitch * sizeof(real))
        add_type_scores(model, False, state, sentence, work.shared)
    find_rows(model, keys, n_shared + n_own, rows)
    if is_new_place:
        sum_rows(model, rows, n_shared, work.scores)
        add_scaled(work.shared, 1, work.scores, model.pitch)
    sum_rows(model, rows + n_shared, n_own, work.scores)
    if state.decision != Decision.TAG:
        add_type_scores(model, True, state, sentence, work.scores)
    for c in range(choices.count):
        work.logs[c] = work.shared[choices.labels[c]] + work.scores[choices.labels[c]]
    top = largest_score(work.logs, choices.count)
    log_total = <real>log(exponentiate(work.logs, choices.count, top, work.scores))
    for c in range(choices.count):
        work.logs[c] = work.logs[c] - top - log_total
    return -log_total
