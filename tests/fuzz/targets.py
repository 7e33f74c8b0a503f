"""What is fuzzed: each target writes a mutated file, and then uses it as a caller would."""

import contextlib
import gzip
import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast import MaxEntLanguageModel, MaxEntSpeciesModel, load
from maxent_fast.cli.main import main
from maxent_fast.crfsuite import CRF
from maxent_fast.explain import strongest_features
from maxent_fast.io.formats import read
from maxent_fast.io.reading import Reading
from maxent_fast.io.sequences import read_sequences
from maxent_fast.io.zhang_le import read_zhang_le_model
from maxent_fast.text.corpus import Corpus
from tests.fuzz.mutations import mutated_bytes, write_mutated_model
from tests.io.samples import SAMPLES, ZHANG_LE_MODEL, idx_bytes
from tests.species.samples import LAMBDAS

SAVED_MODELS = Path(__file__).parents[1] / "saved_models"
SENTENCES = [["The", "cat", "barked", "."], ["a", "Zebra-7", "the", "cat", "sat"], ["x"]]


class Target(NamedTuple):
    original: Callable[[], bytes]
    write_mutated: Callable
    use: Callable[[Path], None]
    ending: str = ""


def _from_bytes(content, use, ending=""):
    return Target(lambda: content, lambda path, random: path.write_bytes(mutated_bytes(content, random)), use, ending)


def _read(reading, path, labelled=True):
    data = read(path, reading, labelled=labelled)
    X = sparse.csr_array(data.X)
    X.check_format(full_check=True)
    assert X.shape == (len(data.lines), len(set(data.names)))
    assert np.isfinite(X.data).all()
    for part in (data.labels, data.weights, data.groups, data.offsets, data.candidates):
        assert part is None or len(part) == X.shape[0]
    again = read(path, data.reading, labelled=False)
    assert again.X.shape == X.shape


def _run_commands(reading, path):
    """`main` turns a ValueError into an exit status, and lets anything unforeseen through."""
    options = [f"--{name}={value}" for name, value in vars(reading).items() if value and isinstance(value, str)]
    model = f"{path}.maxent"
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        if main(["train", str(path), "-o", model, "--max-iter=5", *options]):
            raise ValueError(errors.getvalue())
        for command in (["predict", "-p"], ["evaluate"], ["explain"]):
            main([*command, model, str(path), *options])


def _use_linear(model):
    X = np.ones((3, model.coef_.shape[1]))
    for rows in (X, sparse.csr_array(X), *([[list(model.vocabulary_)]] if model.vocabulary_ else [])):
        model.predict(rows)
        model.predict_proba(rows)
    if model.schema_ and model.schema_.texts:
        model.predict([dict.fromkeys(model.schema_.inputs, "red sky") | dict.fromkeys(model.schema_.numbers)])
    strongest_features(model)
    Reading.remembered(model)


def _use_ranker(model):
    model.predict_proba(np.eye(3, len(model.coef_)), [0, 0, 1])
    strongest_features(model)
    for kind in ("plain", "robust", "clustered"):
        with contextlib.suppress(ValueError):
            str(model.summary(kind))


def _use_language_model(model):
    topics = [model.topics_[0]] * len(SENTENCES) if len(model.topics_) else None
    model.perplexity(SENTENCES, topics)
    model.next_words(["the", "cat"], topics and topics[0])
    model.sample(2, topics and topics[0], max_words=5, random_state=0)


def _use_tagger(model):
    model.predict(SENTENCES)
    model.predict_proba(SENTENCES)
    model.predict_n_best(SENTENCES, 3)


def _use_parser(model):
    tags = [["DET", "NOUN", "VERB", "X", "NOUN"][: len(words)] for words in SENTENCES]
    model.predict(SENTENCES, tags)
    model.predict_n_best(SENTENCES, tags, 3)


def _use_nltk(model):
    days = [dict(enumerate(["sunny", "hot", "high", "FALSE", "unseen"])), {}]
    model.prob_classify_many(days)
    model.classify(days[0])
    model.most_informative_features(3)


def _use_crf(model):
    X = [[model.attributes_, {"unseen": 2.5}, []], []]
    model.predict(X)
    model.predict_marginals(X)
    model.predict_n_best(X, 3)
    strongest_features(model)
    assert len(model.state_features_) == model.coef_.nnz


def _read_chains(path):
    sequences = list(read_sequences(path, Reading(), labelled=True))
    _use_crf(CRF(max_iterations=3).fit([X for X, _ in sequences], [y for _, y in sequences]))


def _use_species(model):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        outputs = model.predict(dict.fromkeys(model.variables_, (1.0, 30.0)))
    assert not np.isnan(outputs).any()
    model.response_curve(model.variables_[0])
    assert len(model.weights_) == len(model._fitted.weights)


USES = {
    "MaxEntSpeciesModel": _use_species,
    "CRF": _use_crf,
    "MaxEntClassifier": _use_linear,
    "MaxEntClassifierCV": _use_linear,
    "MaxEntRanker": _use_ranker,
    "MaxEntLanguageModel": _use_language_model,
    "MaxEntTagger": _use_tagger,
    "MaxEntParser": _use_parser,
    "MaxentClassifier": _use_nltk,
}


def _load(path):
    model = load(path)
    USES[type(model).__name__](model)


def _use_zhang_le(path):
    _use_linear(read_zhang_le_model(path))


def _fit_language_model(path):
    MaxEntLanguageModel(max_iter=2).fit(path).perplexity(path)


def _read_sentences(format, path):
    corpus = Corpus.read(path, format)
    corpus.set_tags([["X"] * len(words) for words in corpus.tokens()])
    corpus.text()
    if format == "conllu":
        corpus.labels("deprel")
        corpus.heads()


_SENTENCE_FILES = {
    "conllu": "# text = Don't go\n1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tDo\tdo\tAUX\t_\t_\t3\taux\t_\t_\n"
    "2\tn't\tnot\tPART\t_\t_\t3\tadvmod\t_\t_\n3\tgo\tgo\tVERB\t_\t_\t0\troot\t_\t_\n"
    "3.1\tgo\t_\t_\t_\t_\t_\t_\t_\t_\n\n1\t走\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n",
    "columns": "-DOCSTART- -X- O\n\nThe DT B-NP\n# # I-NP\n\nGo\tVB\tB-VP\n",
    "tagged": "The/DT 1/2/CD ./.\n\nGo/VB\n",
}
_CORPUS = "the cat sat\n\n<s> the 猫 <unk> sat </s>\nthe cat ran off\n".encode()
_IMAGES = idx_bytes(np.arange(12, dtype=">f4").reshape(2, 3, 2), 0x0D)
_GZIPPED = gzip.compress(SAMPLES["events"].text.encode(), mtime=0)
TARGETS = {
    **{f"read-{name}": _from_bytes(s.text.encode(), partial(_read, s.reading)) for name, s in SAMPLES.items()},
    "read-gzip": _from_bytes(_GZIPPED, partial(_read, Reading("events")), ".gz"),
    "read-utf-16": _from_bytes(SAMPLES["tsv"].text.encode("utf-16"), partial(_read, Reading("tsv", "utf-16"))),
    **{
        f"read-{name}": _from_bytes(text.encode(), partial(_read_sentences, name))
        for name, text in _SENTENCE_FILES.items()
    },
    "read-crfsuite": _from_bytes("D\tw=the\tn:3\nN\t12\\:30\t猫:-2e1\n\nV\tw=go\n".encode(), _read_chains),
    "read-lambdas": _from_bytes(LAMBDAS.encode(), lambda path: _use_species(MaxEntSpeciesModel.from_lambdas(path))),
    "read-corpus": _from_bytes(_CORPUS, _fit_language_model),
    "read-idx": _from_bytes(_IMAGES, partial(_read, Reading("idx"), labelled=False)),
    "read-zhang-le": _from_bytes(ZHANG_LE_MODEL.encode(), _use_zhang_le),
    **{f"train-{name}": _from_bytes(s.text.encode(), partial(_run_commands, s.reading)) for name, s in SAMPLES.items()},
    **{
        f"load-{path.stem}": Target(path.read_bytes, partial(write_mutated_model, path), _load)
        for path in sorted(SAVED_MODELS.glob("*.maxent"))
    },
}


def matching(prefix):
    return [name for name in TARGETS if prefix == "all" or name.startswith(prefix)]
