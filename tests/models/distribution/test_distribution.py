import numpy as np
import pytest
from scipy import optimize, sparse, special

from maxent_fast import InfeasibleError, maxent_distribution

DIE = range(1, 7)


def assert_near(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_a_die_with_one_known_face():
    found = maxent_distribution(DIE, {1: 0.5})
    assert_near(found.probabilities, [0.5] + [0.1] * 5)
    assert_near(found.entropy, 1.497866136777)


def test_five_values_with_one_known_pair():
    found = maxent_distribution("ABCDE", [({"A", "B"}, 0.3)])
    assert_near(found.probabilities, [3 / 20] * 2 + [7 / 30] * 3)
    assert_near(found.entropy, 1.587837058291)


def test_bergers_translations():
    words = ["dans", "en", "à", "au cours de", "pendant"]
    found = maxent_distribution(words, {("dans", "en"): 0.3, ("dans", "à"): 0.5}).as_dict()
    assert_near(
        [found[word] for word in words], [0.185857157146, 0.114142842854, 0.314142842854, *[0.192928578573] * 2]
    )


@pytest.mark.parametrize("arguments", [(DIE, {lambda face: face: 4.5}), (np.c_[1:7], [4.5]), (list(DIE), 4.5)])
def test_jayness_die(isa, arguments):
    found = maxent_distribution(*arguments)
    assert_near([found.coef[0], *found.probabilities[[0, 5]]], [0.371048938081, 0.054353167826, 0.347494065774])
    assert found.status == "converged"


def test_no_constraint_gives_the_prior():
    assert maxent_distribution("ab", {}, prior={"b": 3, "a": 1}).as_dict() == {"a": 0.25, "b": 0.75}


def test_a_series_of_priors_goes_by_outcome():
    prior = pytest.importorskip("pandas").Series({"b": 3, "a": 1})
    assert maxent_distribution("ab", {}, prior=prior).as_dict() == {"a": 0.25, "b": 0.75}


def test_targets_inside_on_and_past_the_boundary():
    assert_near(maxent_distribution([0, 1, 2], 1.5).probabilities, [0.116204060, 0.267591879, 0.616204060])
    edge = maxent_distribution([0, 1, 2], 2)
    assert (edge.probabilities.tolist(), edge.status, edge.entropy) == ([0, 0, 1], "boundary", 0)
    with pytest.raises(InfeasibleError, match=r"mean is 2\.5, but its values range only from 0 to 2"):
        maxent_distribution({"mean": [0, 1, 2]}, {"mean": 2.5})


def test_a_face_that_no_single_target_shows():
    # A mean of 2.5 has no smaller variance than that of the two nearest faces.
    found = maxent_distribution(DIE, {lambda face: face: 2.5, lambda face: face**2: 6.5})
    assert (found.status, np.flatnonzero(found.probabilities).tolist()) == ("boundary", [1, 2])
    assert_near(found.probabilities[1:3], 0.5)


@pytest.mark.parametrize("distance", [1e-4, 1e-7, 1e-12])
def test_a_target_near_the_boundary_keeps_its_small_probabilities(distance):
    found = maxent_distribution([0, 1, 2], distance)
    assert found.status == "converged"
    assert found.probabilities[1] == pytest.approx(distance, rel=1e-3)


def test_a_joint_conflict_names_only_the_constraints_in_it():
    with pytest.raises(InfeasibleError, match="cannot be met together") as caught:
        maxent_distribution("abcde", {"a": 0.6, ("c", "a"): 0.7, "b": 0.5, "e": (None, 0.3)})
    assert caught.value.constraints in (["P(a)", "P(b)"], ["P(a, c)", "P(b)"])


def test_redundant_constraints_must_only_agree():
    F = np.column_stack([np.arange(6), 2 * np.arange(6) + 1, np.ones(6)])
    assert_near(maxent_distribution(F, [3.5, 8, 1]).probabilities, maxent_distribution(DIE, 4.5).probabilities)
    with pytest.raises(InfeasibleError) as caught:
        maxent_distribution(F, [3.5, 8.000001, 1])
    assert caught.value.constraints == ["column 0", "column 1"]


@pytest.mark.parametrize(("target", "mean"), [((3, 4), 3.5), ((4.5, 5), 4.5), ((4.5, None), 4.5), ((None, 2), 2)])
def test_a_range_binds_only_at_its_nearer_end(target, mean):
    assert_near(maxent_distribution(DIE, [target]).probabilities, maxent_distribution(DIE, mean).probabilities)


def test_a_prior_is_tilted_and_its_zeros_stay():
    prior = np.array([1, 0, 2, 3, 4, 5]) / 15
    found = maxent_distribution(DIE, 3, prior=prior)
    tilted = prior * np.exp(found.coef[0] * np.array(DIE))
    assert_near(found.probabilities, tilted / tilted.sum(), 1e-14)
    assert_near(found.probabilities @ DIE, 3)
    assert_near(found.divergence, special.rel_entr(found.probabilities, prior).sum())


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e6), (-1, 2020)])
def test_units_and_origins_do_not_matter(scale, shift):
    found = maxent_distribution(np.array(DIE) * scale + shift, 4.5 * scale + shift)
    assert_near(found.probabilities[5], 0.347494065774)


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_residuals_on_many_states(n_threads, form):
    random = np.random.default_rng(0)
    F = random.normal(size=(100_000, 6)) * (random.random((100_000, 6)) < 0.2) * np.logspace(-4, 4, 6)
    truth = special.softmax(F @ (0.5 / np.logspace(-4, 4, 6)))
    found = maxent_distribution(F if form == "dense" else sparse.csr_array(F), truth @ F, n_threads=n_threads)
    assert (np.abs((found.probabilities - truth) @ F) <= 1e-10 * F.std(axis=0)).all()
    np.testing.assert_allclose(found.probabilities, truth, rtol=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_seven_moments_of_a_spiky_distribution(seed):
    F = np.linspace(0, 1, 100)[:, None] ** np.arange(1, 8)
    moments = np.random.default_rng(seed).dirichlet(np.full(100, 0.05)) @ F
    assert_near(maxent_distribution(F, moments).probabilities @ F, moments, 1e-10)


def possible_states(F, lower, upper):
    """By one linear programme over scaled distributions q ≥ t, with t ≤ 1 as large as it can be."""
    n = len(F)
    limits = np.vstack([(lower - F).T, (F - upper).T])
    A = np.block([[limits, np.zeros_like(limits)], [-np.eye(n), np.eye(n)]])
    answer = optimize.linprog(np.repeat([0, -1], n), A, np.zeros(len(A)), bounds=[(0, None)] * n + [(0, 1)] * n)
    return answer.x[n:] > 0.5


@pytest.mark.parametrize("seed", range(60))
def test_the_support_is_that_of_a_linear_programme(seed):
    random = np.random.default_rng(seed)
    F = random.integers(0, random.integers(2, 6), (random.integers(4, 30), random.integers(2, 7))).astype(float)
    centre = F[random.integers(0, len(F), random.choice([2, 4, 8]))].mean(axis=0)
    centre[0] += random.choice([0, 0, 0.25])
    slack = random.choice([0, 0, 0, 0.125], len(centre))
    lower, upper = centre - slack, centre + slack
    targets, is_possible = np.column_stack([lower, upper]), possible_states(F, lower, upper)
    if not is_possible.any():
        with pytest.raises(InfeasibleError):
            maxent_distribution(F, targets)
        return
    found = maxent_distribution(F, targets)
    np.testing.assert_array_equal(found.probabilities > 0, is_possible)
    assert found.status == ("converged" if is_possible.all() else "boundary")
    assert (np.abs(found.probabilities @ F - centre) <= slack + 1e-10).all()


@pytest.mark.parametrize(
    ("F", "targets", "prior", "message"),
    [
        ([0, np.nan], 0.5, None, "column 0 contain NaN"),
        ([0, 1], np.nan, None, "finite number or a range"),
        ([0, 1], [(0.7, 0.2)], None, "finite number or a range"),
        (np.eye(3), [0.5], None, "needs 3 targets"),
        (np.empty((0, 1)), [0.5], None, "no states"),
        ("ab", {"c": 0.5}, None, "'c', which is not one of the outcomes"),
        ([[1], [2]], {(1,): 0.5}, None, "hashable"),
        (np.eye(3)[:, :1], [[1, 2, 3]], None, "got 3 values"),
        ("aba", {"a": 0.5}, None, "'a' is listed twice"),
        ("ab", {"a": 0.5}, {"a": 1}, "no weight for the outcome 'b'"),
        ("ab", {"a": 0.5}, [1, -1], "prior is negative"),
        ({"x": [0, 1]}, {"y": 0.5}, None, "does not have: 'y'"),
        (np.ones((1, 10_001)), np.ones(10_001), None, "the limit is 10,000"),
    ],
)
def test_bad_input_is_named(F, targets, prior, message):
    with pytest.raises(ValueError, match=message):
        maxent_distribution(F, targets, prior=prior)


@pytest.mark.parametrize("target", [1 - 0.7 - 0.3, 1e-15, 1e-17, 1e-20, 1e-300, -1e-17])
def test_a_target_that_is_zero_but_for_rounding_is_met(target):
    np.testing.assert_allclose(maxent_distribution("abc", {"c": target}).probabilities, [0.5, 0.5, 0], atol=1e-14)


@pytest.mark.parametrize("rest", [1e-9, 1e-11, 1e-13, 1e-16])
def test_targets_near_a_joint_boundary_are_met(rest):
    found = maxent_distribution("abcd", {"a": 0.3, "b": 0.7 - rest})
    np.testing.assert_allclose(found.probabilities, [0.3, 0.7 - rest, rest / 2, rest / 2], atol=2e-10)
