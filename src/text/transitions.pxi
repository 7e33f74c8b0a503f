# Tagging and parsing as sequences of decisions.
#
# The tagger labels each word in turn. The parser is arc-standard (Nivre 2004): it shifts the next word onto a stack,
# or joins the top two, and then names the new arc in a decision of its own. The last word on the stack is the root.
# A state shares its past and the rest of its stack with earlier states, so a decision takes constant time.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

cpdef enum Decision:
    TAG, MOVE, LEFT_RELATION, RIGHT_RELATION, ROOT_RELATION


cdef enum:
    N_DECISIONS = 5

cdef enum:
    SHIFT, JOIN_LEFT, JOIN_RIGHT

cdef enum:
    LEFT, RIGHT

cdef enum:
    NONE = -1


ctypedef struct Side:
    int32_t children[2]  # the outermost first
    int32_t labels[2]
    int32_t count
    uint32_t label_set


ctypedef struct Subtree:
    int32_t word
    Side sides[2]


ctypedef struct State:
    double score
    const State* previous
    const State* below  # the state whose top is second on this one's stack
    int32_t decision, position  # what is decided next, and the next word
    int32_t word, label, head  # what the last decision settled, if it labelled a word
    Subtree top


cdef inline Py_ssize_t count_steps(int32_t first_decision, Py_ssize_t length) noexcept nogil:
    return length if first_decision == Decision.TAG or length == 0 else 3 * length - 1


cdef inline void plant(Subtree* tree, int32_t word) noexcept nogil:
    memset(tree, NONE, sizeof(Subtree))
    tree.word = word
    tree.sides[LEFT].count = tree.sides[RIGHT].count = 0
    tree.sides[LEFT].label_set = tree.sides[RIGHT].label_set = 0


cdef inline void begin(State* state, int32_t first_decision) noexcept nogil:
    """The first state lies before and below itself, so that looking too far back finds nothing."""
    state.score, state.previous, state.below = 0, state, state
    state.decision, state.position = first_decision, 0
    state.word = state.label = state.head = NONE
    plant(&state.top, NONE)


cdef inline void attach(State* state, int side, int32_t child, int32_t label) noexcept nogil:
    cdef Side* children = &state.top.sides[side]
    children.children[1], children.labels[1] = children.children[0], children.labels[0]
    children.children[0], children.labels[0] = child, label
    children.count += 1
    children.label_set |= <uint32_t>1 << (label % 32)
    state.word, state.label, state.head = child, label, state.top.word
    state.below = state.below.below


cdef inline void advance(const State* state, int32_t choice, int32_t length, State* after) noexcept nogil:
    after[0] = state[0]
    after.previous, after.word = state, NONE
    if state.decision == Decision.TAG:
        after.word, after.label, after.position = state.position, choice, state.position + 1
        return
    if state.decision == Decision.ROOT_RELATION:
        after.word, after.label, after.head = state.top.word, choice, NONE
        return
    if state.decision == Decision.LEFT_RELATION:
        attach(after, LEFT, state.below.top.word, choice)
    elif state.decision == Decision.RIGHT_RELATION:
        after.top = state.below.top
        attach(after, RIGHT, state.top.word, choice)
    elif choice == SHIFT:
        plant(&after.top, state.position)
        after.below, after.position = state, state.position + 1
    else:
        after.decision = Decision.LEFT_RELATION if choice == JOIN_LEFT else Decision.RIGHT_RELATION
        return
    after.decision = Decision.ROOT_RELATION if after.position == length and is_shallow(after) else Decision.MOVE


cdef inline bint is_shallow(const State* state) noexcept nogil:
    """Whether the stack has no two words to join."""
    return state.below.top.word == NONE


cdef inline const State* looking_back(const State* state, Py_ssize_t n_steps) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(n_steps):
        state = state.previous
    return state
