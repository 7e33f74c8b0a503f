# Training rows: the predicates of each state on the way to the right answer.
#
# Uses common/scratch.pxi, common/keys.pxi, text/templates.pxi, text/tokens.pxi, text/transitions.pxi.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset


cdef inline int32_t right_choice(
    const State* state, const int32_t* labels, const int32_t* heads, const int32_t* last_children
) noexcept nogil:
    cdef int32_t top = state.top.word, second = state.below.top.word
    if state.decision == Decision.TAG:
        return labels[state.position]
    if state.decision == Decision.LEFT_RELATION:
        return labels[second]
    if state.decision != Decision.MOVE:
        return labels[top]
    if second == NONE:
        return SHIFT
    if heads[second] == top:
        return JOIN_LEFT
    return JOIN_RIGHT if heads[top] == second and last_children[top] < state.position else SHIFT


def collect_events(Text text, const int32_t[::1] labels, const int32_t[::1] heads, int32_t decision,
                   TemplateGroup templates, KeyTable predicates, int32_t[:, ::1] columns_out, int32_t[::1] choices_out):
    """Store a row of predicate numbers and the right choice for each decision of one kind. Return how many.

    `heads` is None for tagging. Otherwise each sentence is a projective tree, counted from 0, with −1 for the root.
    """
    cdef int32_t word, choice, first_decision = Decision.TAG if heads is None else Decision.MOVE
    cdef Scratch path = Scratch(1, (count_steps(first_decision, text.longest) + 1) * sizeof(State))
    cdef Scratch children = Scratch(1, text.longest * sizeof(int32_t))
    cdef State* states = <State*>path.part(0)
    cdef int32_t* last_children = <int32_t*>children.part(0)
    cdef const int32_t* tree = NULL
    cdef uint64_t keys[<int>Limit.MAX_TEMPLATES]
    cdef Py_ssize_t s, step, t, n_rows = 0, width = templates.group.n_templates
    cdef Sentence sentence
    for s in range(text.n_sentences):
        if text.starts[s] == text.starts[s + 1]:
            continue
        sentence = text.sentence(s)
        if heads is not None:
            tree = &heads[text.starts[s]]
            memset(last_children, NONE, sentence.length * sizeof(int32_t))
            for word in range(sentence.length):
                if tree[word] != NONE:
                    last_children[tree[word]] = word
        begin(states, first_decision)
        for step in range(count_steps(first_decision, sentence.length)):
            choice = right_choice(states + step, &labels[text.starts[s]], tree, last_children)
            if states[step].decision == decision and not (decision == Decision.MOVE and is_shallow(states + step)):
                predicates.reserve(width)
                extract(&templates.group, states + step, &sentence, keys)
                fetch_buckets(predicates.buckets, keys, width)
                for t in range(width):
                    columns_out[n_rows, t] = predicates.add(keys[t])
                choices_out[n_rows] = choice
                n_rows += 1
            advance(states + step, choice, sentence.length, states + step + 1)
        PyErr_CheckSignals()
    return n_rows
