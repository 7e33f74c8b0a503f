from pathlib import Path

import numpy as np
import pytest

from maxent_fast import load
from maxent_fast.storage import read_state, write_state

SAVED = Path(__file__).parents[1] / "saved_models"
WORDS, TAGS = [["The", "cat", "barked"]], [["DET", "NOUN", "VERB"]]


def test_loaded_models_give_the_same_bits(tagger, parser, treebank, tmp_path):
    for model, text in ((tagger, treebank[:1]), (parser, treebank[:2])):
        model.save(tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert loaded.predict_n_best(*text, 3) == model.predict_n_best(*text, 3)
        assert loaded.get_params() == model.get_params()


def test_a_saved_tagger_opens():
    [[best]] = load(SAVED / "tagger.maxent").predict_n_best(WORDS, 1)
    assert best == (TAGS[0], pytest.approx(-0.15533, abs=1e-4))


def test_a_saved_parser_opens():
    [[best]] = load(SAVED / "parser.maxent").predict_n_best(WORDS, TAGS, 1)
    assert best == ([(2, "det"), (3, "nsubj"), (0, "root")], pytest.approx(-0.29321, abs=1e-4))


def parts(state):
    """Each container in the state, with each of its keys. Of a list of names, the first will do."""
    for key in list(state) if isinstance(state, dict) else range(len(state)):
        if key != "settings":
            yield state, key
            if isinstance(state[key], dict | list):
                yield from parts(state[key])
        if isinstance(key, int) and isinstance(state[key], str):
            return


@pytest.mark.parametrize(("name", "text"), [("tagger", [WORDS]), ("parser", [WORDS, TAGS])])
def test_any_damaged_part_is_refused_or_harmless(tmp_path, name, text):
    kind, state = read_state(SAVED / f"{name}.maxent")
    n_refused = n_tried = 0
    for container, key in parts(state):
        sound = container[key]
        others = [None, -1, []]
        if isinstance(sound, np.ndarray) and sound.size:
            others += [sound[1:], sound[::-1], sound + 1000, np.zeros_like(sound), sound[None]]
        for container[key] in others:
            write_state(tmp_path / "model", kind, state)
            n_tried += 1
            try:
                model = load(tmp_path / "model")
            except ValueError as error:
                n_refused += "damaged" in str(error)
            else:
                assert np.isfinite(model.predict_n_best(*text, 2)[0][0].log_probability)
        container[key] = sound
    assert n_refused > 0.75 * n_tried


@pytest.mark.parametrize(
    ("part", "key", "change"),
    [
        ("decider", "weights", lambda weights: weights * np.nan),
        ("decider", "weights", lambda weights: weights[:, 1:]),
        ("decider", "keys", np.zeros_like),
        ("lexicon", "tags", lambda tags: tags + 3),
        ("lexicon", "starts", lambda starts: starts - 1),
        ("settings", "beam", lambda _: 10**12),
    ],
)
def test_what_a_kernel_would_trust_is_checked(tmp_path, part, key, change):
    kind, state = read_state(SAVED / "tagger.maxent")
    state[part][key] = change(state[part][key])
    write_state(tmp_path / "model", kind, state)
    with pytest.raises(ValueError, match=r"^\S+ is damaged: (?!.*damaged)"):
        load(tmp_path / "model")
