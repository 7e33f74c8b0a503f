"""The layout of linear chains: f(x, y) pairs each token's attributes with its label, and each label with the next."""

from maxent_fast.layouts.chains.counting import Sequences, observed_features
from maxent_fast.layouts.chains.decoding import Decoder
from maxent_fast.layouts.chains.problem import ChainProblem

__all__ = ["ChainProblem", "Decoder", "Sequences", "observed_features"]
