# The beam search. After each decision it keeps the most probable states, and of states that no template can tell
# apart, only as many as there are answers to give.
#
# When one answer is wanted, a beam of width B also drops states whose log-probability trails the best by over B. That
# skips most of the work where the choice is clear. A beam that holds all the answers stays exact: the best state has
# at most B completions, so one of them costs it no more than log B.
#
# Uses common/scratch.pxi, common/keys.pxi, text/scoring.pxi, text/tokens.pxi, text/transitions.pxi.

from cython.parallel cimport prange
from libc.math cimport INFINITY, exp
from libc.stdint cimport int32_t, int64_t, uint64_t
from common.simd cimport real, real_data
from common.work cimport team, threads_for

cdef enum:
    # About as many multiplications as one state costs.
    STATE_WORK = 300
    BLOCK_SENTENCES = 16


ctypedef struct Candidate:
    double score
    uint64_t signature
    const State* parent
    int32_t choice


ctypedef struct Beam:
    Candidate* candidates  # the best first
    Py_ssize_t size, width, max_alike
    double margin, min_score


cdef inline bint could_enter(const Beam* beam, double score) noexcept nogil:
    return score >= beam.min_score and (beam.size < beam.width or score > beam.candidates[beam.size - 1].score)


cdef inline void offer(Beam* beam, Candidate candidate) noexcept nogil:
    cdef Py_ssize_t k, n_alike = 0, vacated = min(beam.size, beam.width - 1)
    if beam.max_alike < beam.width:
        for k in range(beam.size):
            n_alike += beam.candidates[k].signature == candidate.signature
            if n_alike == beam.max_alike:
                if beam.candidates[k].score >= candidate.score:
                    return
                vacated = k
                break
    beam.size = max(beam.size, vacated + 1)
    while vacated and beam.candidates[vacated - 1].score < candidate.score:
        beam.candidates[vacated] = beam.candidates[vacated - 1]
        vacated -= 1
    beam.candidates[vacated] = candidate


def state_bytes(int32_t first_decision, Py_ssize_t length, Py_ssize_t width):
    """The memory that one thread needs for the states of a sentence."""
    return (count_steps(first_decision, length) * width + 1) * sizeof(State)


cdef class Search:
    """A search over one text, with a `Classifier` for each `Decision` that can arise.

    `memory` is how many tags back the templates look. A type may have only the tags
    `listed_tags[list_starts[e]:list_starts[e + 1]]`, where e is its item of `entries`, unless that is −1.
    """

    cdef Text text
    cdef Model models[N_DECISIONS]
    cdef list owned
    cdef int32_t first_decision
    cdef Py_ssize_t memory, pitch, width, n_best
    cdef int n_threads
    cdef const int32_t[::1] entries, listed_tags
    cdef const int64_t[::1] list_starts
    cdef int32_t[:, ::1] labels_out, heads_out, stacks_out
    cdef double[:, ::1] scores_out, probabilities_out

    def __init__(self, Text text, dict classifiers, int n_threads, Py_ssize_t memory=0, entries=None, list_starts=None,
                 listed_tags=None):
        cdef Classifier classifier
        cdef int32_t decision
        self.text, self.memory, self.n_threads, self.owned = text, memory, n_threads, [classifiers]
        self.entries, self.list_starts, self.listed_tags = entries, list_starts, listed_tags
        self.first_decision = min(classifiers)
        for decision, classifier in classifiers.items():
            self.models[decision] = classifier.model
            self.pitch = max(self.pitch, classifier.model.pitch)
            if classifier.model.n_choices > 1:
                self.owned.append(classifier.score_types(text, n_threads))
                self.models[decision].type_scores = real_data(self.owned[len(self.owned) - 1])

    def run(self, Py_ssize_t width, labels_out, heads_out, scores_out, probabilities_out=None, stacks_out=None):
        """Store the best answers, one a row: each word's label and head, and each sentence's log-probability.

        Where a sentence has fewer answers than there are rows, the rest stay as they were. `probabilities_out` gets
        each word's distribution over the tags, given the best answer's earlier tags; it must start as zeros.
        `stacks_out` gets the two words on top of the best parse's stack as each word is shifted, or −1.
        """
        self.width, self.n_best = width, len(scores_out)
        self.labels_out, self.heads_out, self.scores_out = labels_out, heads_out, scores_out
        self.probabilities_out, self.stacks_out = probabilities_out, stacks_out
        cdef Py_ssize_t block, s, n = self.text.n_sentences, n_blocks = (n + BLOCK_SENTENCES - 1) // BLOCK_SENTENCES
        cdef double work = <double>STATE_WORK * width * count_steps(self.first_decision, self.text.types.shape[0])
        cdef int part, n_parts = threads_for(work, <int>min(self.n_threads, n_blocks))
        cdef Scratch states = Scratch(n_parts, state_bytes(self.first_decision, self.text.longest, width))
        cdef Scratch candidates = Scratch(n_parts, width * sizeof(Candidate))
        cdef Scratch scores = Scratch(n_parts, 3 * self.pitch * sizeof(real))
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            block = part
            while block < n_blocks:
                for s in range(block * BLOCK_SENTENCES, min((block + 1) * BLOCK_SENTENCES, n)):
                    self.search(s, <State*>states.part(part), <Candidate*>candidates.part(part),
                                <real*>scores.part(part))
                block = block + n_parts

    cdef void search(self, Py_ssize_t s, State* states, Candidate* candidates, real* scores) noexcept nogil:
        if self.text.starts[s] == self.text.starts[s + 1]:
            self.scores_out[0, s] = 0
            return
        cdef Sentence sentence = self.text.sentence(s)
        cdef Workspace work = Workspace(scores, NONE, NONE, scores + self.pitch, scores + 2 * self.pitch)
        # Two parses are never merged: they may differ anywhere in their stacks.
        cdef Beam beam = Beam(candidates, 0, self.width,
                              self.n_best if self.first_decision == Decision.TAG else self.width,
                              self.width if self.n_best == 1 else INFINITY, 0)
        cdef Py_ssize_t _, k, n_states = 1
        begin(states, self.first_decision)
        for _ in range(count_steps(self.first_decision, sentence.length)):
            beam.size, beam.min_score = 0, -INFINITY
            for k in range(n_states):
                # No decision raises a score, and the states are in order.
                if not could_enter(&beam, states[k].score):
                    break
                self.expand(states + k, &sentence, &beam, &work)
            while candidates[beam.size - 1].score < beam.min_score:
                beam.size -= 1
            states, n_states = states + n_states, beam.size
            for k in range(n_states):
                advance(candidates[k].parent, candidates[k].choice, sentence.length, states + k)
                states[k].score = candidates[k].score
        for k in range(min(n_states, self.n_best)):
            self.trace(states + k, s, k)
        if self.probabilities_out is not None:
            self.trace_probabilities(states, &sentence, self.text.starts[s], &work)

    cdef inline Choices choices(self, const State* state, const Sentence* sentence) noexcept nogil:
        cdef const Model* model = &self.models[state.decision]
        cdef int32_t entry
        if state.decision == Decision.TAG:
            entry = self.entries[sentence.types[state.position]]
            if entry != NONE:
                return Choices(&self.listed_tags[self.list_starts[entry]],
                               self.list_starts[entry + 1] - self.list_starts[entry])
        elif state.decision == Decision.MOVE:
            if is_shallow(state):
                return Choices(model.all_choices + <int>SHIFT, 1)
            if state.position == sentence.length:
                return Choices(model.all_choices + <int>JOIN_LEFT, 2)
        return Choices(model.all_choices, model.n_choices)

    cdef inline void expand(
        self, const State* state, const Sentence* sentence, Beam* beam, Workspace* work
    ) noexcept nogil:
        cdef Choices choices = self.choices(state, sentence)
        cdef Py_ssize_t c, back
        cdef uint64_t signature, past = 0
        cdef double best = state.score + weigh(&self.models[state.decision], state, sentence, choices, work)
        beam.min_score = max(beam.min_score, best - beam.margin)
        for back in range(self.memory - 1):
            past = mix(past, looking_back(state, back).label + 1)
        for c in range(choices.count):
            if could_enter(beam, state.score + work.logs[c]):
                signature = past + choices.labels[c] if self.memory else 0
                offer(beam, Candidate(state.score + work.logs[c], signature, state, choices.labels[c]))

    cdef void trace(self, const State* state, Py_ssize_t s, Py_ssize_t rank) noexcept nogil:
        self.scores_out[rank, s] = state.score
        while state.previous != state:
            if state.word != NONE:
                self.labels_out[rank, self.text.starts[s] + state.word] = state.label
                self.heads_out[rank, self.text.starts[s] + state.word] = state.head
            if self.stacks_out is not None and rank == 0 and state.position > state.previous.position:
                self.stacks_out[self.text.starts[s] + state.previous.position, 0] = state.previous.top.word
                self.stacks_out[self.text.starts[s] + state.previous.position, 1] = state.previous.below.top.word
            state = state.previous

    cdef void trace_probabilities(
        self, const State* state, const Sentence* sentence, Py_ssize_t first, Workspace* work
    ) noexcept nogil:
        cdef Choices choices
        cdef Py_ssize_t c
        while state.previous != state:
            state = state.previous
            choices = self.choices(state, sentence)
            weigh(&self.models[state.decision], state, sentence, choices, work)
            for c in range(choices.count):
                self.probabilities_out[first + state.position, choices.labels[c]] = exp(work.logs[c])
