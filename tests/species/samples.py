import numpy as np

LAMBDAS = """(soil=3.0), 0.5, 0.0, 1.0
rain, 1.0, 0.0, 10.0
heat, 0.0, -5.0, 15.0
heat^2, -2.0, 0.0, 225.0
heat*rain, 0.25, -50.0, 150.0
'rain, -3.0, 6.0, 10.0
`heat, -1.0, -5.0, 5.0
(2.5<rain), 0.75, 0.0, 1.0
linearPredictorNormalizer, 1.5
densityNormalizer, 20.0
numBackgroundPoints, 100
entropy, 4.0
"""


def landscape(n_presences=90, n_background=400, seed=0):
    """A species that likes middling rain, warmth and clay."""
    random, n = np.random.default_rng(seed), 20 * n_presences + n_background
    X = {
        "rain": random.gamma(3, 300, n).round(-1),
        "heat": random.normal(15, 5, n),
        "soil": random.choice(["clay", "peat", "sand"], n),
    }
    masses = np.exp(-(((X["rain"] - 1000) / 400) ** 2) + 0.15 * X["heat"] + (X["soil"] == "clay"))[n_background:]
    rows = np.append(
        n_background + random.choice(len(masses), n_presences, False, masses / masses.sum()), range(n_background)
    )
    return {name: column[rows] for name, column in X.items()}, np.repeat([1, 0], [n_presences, n_background])
