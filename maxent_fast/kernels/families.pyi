# Which build of a family runs is decided at run time, and a module cannot be a type. These classes stand for them.

from maxent_fast.kernels import candidates_baseline_64 as candidates
from maxent_fast.kernels import chains_baseline_64 as chains
from maxent_fast.kernels import classes_baseline_64 as classes
from maxent_fast.kernels import ngrams_baseline_64 as ngrams

class Candidates:
    N_LANES = candidates.N_LANES
    CandidateRows = candidates.CandidateRows
    SmallSets = candidates.SmallSets
    moments = candidates.moments
    multiply = candidates.multiply
    multiply_transposed = candidates.multiply_transposed
    normalise = candidates.normalise
    dense_column_ranges = candidates.dense_column_ranges
    drop_shared = candidates.drop_shared
    CandidateSweep = candidates.CandidateSweep

class Chains:
    N_LANES = chains.N_LANES
    MAX_SCALED_RANGE = chains.MAX_SCALED_RANGE
    Transitions = chains.Transitions
    Chains = chains.Chains
    Decoder = chains.Decoder

class Classes:
    N_LANES = classes.N_LANES
    ClassRows = classes.ClassRows
    Ascent = classes.Ascent
    BatchAscent = classes.BatchAscent
    Replicas = classes.Replicas
    expectations = classes.expectations
    observed = classes.observed
    predict = classes.predict
    hessian_product = classes.hessian_product
    variances = classes.variances
    move_centre = classes.move_centre
    row_gaps = classes.row_gaps
    squared_norms = classes.squared_norms
    ClassSweep = classes.ClassSweep
    trade_system = classes.trade_system
    dual_point = classes.dual_point
    half_gram = classes.half_gram
    disagreements = classes.disagreements

class Ngrams:
    Counter = ngrams.Counter
    Sweeps = ngrams.Sweeps
    Forest = ngrams.Forest
    match = ngrams.match
    depths = ngrams.depths
    exponentials = ngrams.exponentials
    add_to_ancestors = ngrams.add_to_ancestors
    kneser_ney = ngrams.kneser_ney
