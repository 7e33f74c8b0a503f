# The template extractor. An atom reads one value from a state, and a template mixes its atoms' values into a key.
#
# Uses common/keys.pxi, text/tokens.pxi, text/transitions.pxi.

from libc.stdint cimport int32_t, uint64_t
from common.arrays cimport int32_data

cpdef enum Source:
    VIEW, LABEL, N_LEFT, N_RIGHT, LEFT_SET, RIGHT_SET, DISTANCE


cpdef enum Limit:
    MAX_ATOMS = 512
    MAX_TEMPLATES = 512


ctypedef struct Atom:
    int32_t source, view
    # The place: a depth in the stack, or NONE for the next word; then that word's child; then a step along the text.
    int32_t depth, side, child, offset


ctypedef struct Group:
    const Atom* atoms
    const int32_t* starts  # where each template's members begin
    const int32_t* members  # indices into `atoms`
    const uint64_t* seeds
    Py_ssize_t n_atoms, n_templates


cdef class TemplateGroup:
    """Templates that are evaluated together, and the atoms that they share."""

    cdef Group group
    cdef object arrays

    def __init__(self, const int32_t[:, ::1] atoms, const int32_t[::1] starts, const int32_t[::1] members,
                 const uint64_t[::1] seeds):
        self.arrays = atoms, starts, members, seeds
        self.group = Group(NULL, &starts[0], int32_data(members), NULL, atoms.shape[0], seeds.shape[0])
        if atoms.shape[0]:
            self.group.atoms = <const Atom*>&atoms[0, 0]
        if seeds.shape[0]:
            self.group.seeds = &seeds[0]


cdef inline const Subtree* subtree_at(const State* state, int32_t depth) noexcept nogil:
    cdef int32_t _
    for _ in range(depth):
        state = state.below
    return &state.top


cdef inline Py_ssize_t type_at(const Atom* atom, const State* state, const Sentence* sentence) noexcept nogil:
    cdef int32_t word = state.position
    cdef const Subtree* tree
    if atom.depth != NONE:
        tree = subtree_at(state, atom.depth)
        word = tree.word if atom.side == NONE else tree.sides[atom.side].children[atom.child]
        if word == NONE:
            return sentence.no_type
    word += atom.offset
    return sentence.types[word] if 0 <= word < sentence.length else sentence.no_type


cdef inline uint64_t read_atom(const Atom* atom, const State* state, const Sentence* sentence) noexcept nogil:
    if atom.source == Source.VIEW:
        return sentence.table[type_at(atom, state, sentence) * sentence.n_views + atom.view]
    if atom.depth == NONE:
        return looking_back(state, -1 - atom.offset).label + 1
    cdef const Subtree* tree = subtree_at(state, atom.depth)
    cdef int32_t distance
    if atom.source == Source.LABEL:
        return tree.sides[atom.side].labels[atom.child] + 1
    if atom.source == Source.N_LEFT or atom.source == Source.N_RIGHT:
        return tree.sides[LEFT if atom.source == Source.N_LEFT else RIGHT].count
    if atom.source == Source.LEFT_SET or atom.source == Source.RIGHT_SET:
        return tree.sides[LEFT if atom.source == Source.LEFT_SET else RIGHT].label_set
    if tree.word == NONE:
        return NOTHING
    distance = (subtree_at(state, atom.depth - 1).word if atom.depth else state.position) - tree.word
    return distance if distance < 5 else 5 if distance < 10 else 10


cdef inline void mix_keys(const Group* group, const uint64_t* values, uint64_t* keys_out) noexcept nogil:
    cdef Py_ssize_t t, m
    cdef uint64_t key
    for t in range(group.n_templates):
        key = group.seeds[t]
        for m in range(group.starts[t], group.starts[t + 1]):
            key = mix(key, values[group.members[m]])
        keys_out[t] = key


cdef void extract(const Group* group, const State* state, const Sentence* sentence, uint64_t* keys_out) noexcept nogil:
    """Store the key of each template's predicate in this state."""
    cdef uint64_t values[<int>Limit.MAX_ATOMS]
    cdef Py_ssize_t a
    for a in range(group.n_atoms):
        values[a] = read_atom(group.atoms + a, state, sentence)
    mix_keys(group, values, keys_out)


cdef void extract_type(const Group* group, const uint64_t* views, uint64_t* keys_out) noexcept nogil:
    """The same, for a group that reads nothing but the views of one token."""
    cdef uint64_t values[<int>Limit.MAX_ATOMS]
    cdef Py_ssize_t a
    for a in range(group.n_atoms):
        values[a] = views[group.atoms[a].view]
    mix_keys(group, values, keys_out)
