"""One table gives one model, in whichever form it is trained on and applied to."""

import io
import json
from contextlib import redirect_stdout

import numpy as np
import pytest

from maxent_fast import GainSelector, MaxEntClassifier, MaxEntClassifierCV, MaxEntRanker, load
from maxent_fast.cli.main import main

pd, pl, pa = (pytest.importorskip(name) for name in ("pandas", "polars", "pyarrow"))

LEVELS = ["red", "dark blue", "雨", "café", "a=b", "x,y", 'say "no"', "007", "TRUE"]
WORDS = ["good", "bad", "film", "Plot", "很好", "不好看", "so-so", "a"]
IN_MEMORY = {
    "pandas": lambda columns: pd.DataFrame(columns),
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"colour": "category", "a=b": "category"}),
    "polars": pl.DataFrame,
    "polars categories": lambda columns: pl.DataFrame(columns).cast({"colour": pl.Categorical}),
    "Arrow": pa.table,
    "Arrow dictionaries": lambda columns: pa.table(
        columns | {"colour": pa.array(columns["colour"]).dictionary_encode()}
    ),
    "dicts": lambda columns: pl.DataFrame(columns).to_dicts(),
    "pandas's dicts": lambda columns: pd.DataFrame(columns).to_dict("records"),
}


def draw(seed):
    """The columns, the labels and the settings."""
    random = np.random.default_rng(seed)
    n, has_gaps = random.integers(40, 90), bool(seed % 2)

    def with_gaps(values, is_allowed=True):
        return [None if is_allowed and random.random() < 0.1 else value for value in values.tolist()]

    columns = {
        "colour": with_gaps(random.choice(LEVELS, n)),
        "size": with_gaps(random.normal(size=n).round(3), has_gaps),
        "a=b": with_gaps(random.choice(["u", "v"], n)),
        "count": with_gaps(random.integers(0, 4, n), has_gaps),
        "is new": with_gaps(random.random(n) < 0.5, has_gaps),
    }
    settings = {"missing": "indicator" if has_gaps else "error", "tol": 1e-12}
    if seed % 3 == 0:
        columns["note"] = [" ".join(random.choice(WORDS, 4)) for _ in range(n)]
        settings["text"] = "note"
    return columns, random.choice(["a", "b", "c"], n).tolist(), settings


def as_files(columns, folder):
    frame = pd.DataFrame(columns, dtype=object)
    frame.to_csv(folder / "a.csv", index=False)
    frame.iloc[:, ::-1].to_csv(folder / "a.tsv", index=False, sep="\t")
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in pl.DataFrame(columns).to_dicts()))
    return [str(folder / name) for name in ("a.csv", "a.tsv", "a.jsonl")]


def command(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        assert main(arguments) == 0
    return output.getvalue()


def weights_by_name(model):
    return np.array([model.coef_[..., place] for _, place in sorted(model.vocabulary_.items())])


@pytest.mark.parametrize("seed", range(6))
def test_any_form_trains_the_same_model_and_it_takes_any_form(seed, tmp_path):
    columns, y, settings = draw(seed)
    paths, saved = as_files(columns | {"label": y}, tmp_path), str(tmp_path / "model")
    forms = [make(columns) for make in IN_MEMORY.values()]
    models = [MaxEntClassifier(**settings).fit(X, y) for X in forms]
    for path in paths:
        command("train", path, "-o", saved, *(f"--{name}={value}" for name, value in settings.items()))
        models.append(load(saved))
    first, right = models[0], models[0].predict_proba(forms[0])
    assert {"colour=a=b", "colour=true", "colour=007", "a=b=u", "is new"} <= first.vocabulary_.keys()
    for model in models:
        assert model.vocabulary_.keys() == first.vocabulary_.keys()
        np.testing.assert_allclose(weights_by_name(model), weights_by_name(first), atol=1e-5)
    for model in (first, models[list(IN_MEMORY).index("dicts")], models[-3], models[-1]):
        for X in forms:
            np.testing.assert_allclose(model.predict_proba(X), right, atol=1e-5)
        model.save(saved)
        for path in paths:
            printed = np.loadtxt(command("predict", saved, path, "-p").splitlines()[1:])
            np.testing.assert_allclose(printed, right, atol=1e-5)


def test_the_features_are_those_of_an_encoding_by_hand():
    columns, y, _ = draw(1)
    frame = pd.DataFrame(columns)
    numbers = frame[["size", "count", "is new"]].astype(float)
    levels = pd.get_dummies(frame[["colour", "a=b"]].replace("TRUE", "true"), prefix_sep="=")
    by_hand = pd.concat([numbers.fillna(numbers.mean()), levels, numbers.isna().add_suffix(" is missing")], axis=1)
    model = MaxEntClassifier(missing="indicator").fit(frame, y)
    plain = by_hand[list(model.vocabulary_)].to_numpy(float)
    assert plain.shape == by_hand.shape
    np.testing.assert_allclose(model.coef_, MaxEntClassifier().fit(plain, y).coef_, atol=1e-6)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (5, list(columns))


def test_text_gets_scikit_learns_tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union

    from maxent_fast.tables.text import ANALYSERS

    columns, y, _ = draw(0)
    texts, later = columns["note"], ["a good plot,\nunseen  words", "很好看"]
    union = make_union(*(TfidfVectorizer(sublinear_tf=True, **options) for options in ANALYSERS.values()))
    theirs = make_pipeline(union, MaxEntClassifier(tol=1e-12)).fit(texts, y)
    ours = MaxEntClassifier(text="note", tol=1e-12).fit(pl.DataFrame({"note": texts}), y)
    found = ours.predict_proba([{"note": text} for text in later])
    np.testing.assert_allclose(found, theirs.predict_proba(later), atol=1e-6)


@pytest.mark.parametrize("form", ["pandas", "polars", "Arrow"])
def test_the_other_models_take_frames(form):
    columns, y, settings = draw(3)
    X, rows, n = IN_MEMORY[form](columns), IN_MEMORY["dicts"](columns), len(y)
    groups, chosen = np.arange(n) // 3, np.arange(n) % 3 == 0
    on_frame, on_dicts = (MaxEntRanker(**settings).fit(data, chosen, groups) for data in (X, rows))
    np.testing.assert_allclose(on_frame.predict_proba(rows, groups), on_dicts.predict_proba(X, groups), atol=1e-5)
    on_frame, on_dicts = (MaxEntClassifierCV([0.01, 1], cv=2, **settings).fit(data, y) for data in (X, rows))
    np.testing.assert_allclose(on_frame.predict_proba(rows), on_dicts.predict_proba(X), atol=1e-5)
    del settings["tol"]
    on_frame, on_dicts = (GainSelector(2, **settings).fit(data, y) for data in (X, rows))
    assert set(on_frame.get_feature_names_out(list(columns))) == set(on_dicts.get_feature_names_out())
    assert on_frame.transform(rows).shape == (n, 2)
    assert on_frame.get_support().sum() == 2


def test_a_saved_model_keeps_no_rare_value_and_predicts_the_same(tmp_path):
    columns, y, settings = draw(3)
    columns["colour"][0], columns["note"][0] = "Zebulon", "good Zebulon"
    model = MaxEntClassifier(min_count=2, **settings).fit(X := pd.DataFrame(columns), y)
    model.save(tmp_path / "model")
    assert b"ebulon" not in (tmp_path / "model").read_bytes()
    np.testing.assert_allclose(load(tmp_path / "model").predict_proba(X), model.predict_proba(X), rtol=1e-12)
