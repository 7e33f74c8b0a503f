"""Training, applying and scoring a tagger or a parser on files."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

from maxent_fast.base.settings import check_settings
from maxent_fast.cli.destinations import check_data_output, check_model_output
from maxent_fast.cli.fitting import warn_of_letter_case
from maxent_fast.cli.options import TEXT_SETTINGS, given
from maxent_fast.cli.output import print_json, print_table
from maxent_fast.cli.text_reading import TextReading
from maxent_fast.io.source import display_name, error_at, quoted
from maxent_fast.loading import load_as
from maxent_fast.text.corpus import Corpus, write_parts
from maxent_fast.text.evaluation import OUTSIDE, accuracy, attachment_scores, marks_span, span_scores
from maxent_fast.text.parser import MaxEntParser
from maxent_fast.text.tagger import MaxEntTagger

PART_WORDS = 100_000
# Beyond this many tags with fewer than two words for each, the column holds identifiers, and a fit would be quadratic.
MAX_RARE_TAGS = 500
CONLLU = TextReading("conllu")


def train_tagger(options: argparse.Namespace) -> None:
    model = _new(MaxEntTagger, options)
    _, sentences, tags = _read_training(model, TextReading(), options)
    distinct, n_words = sorted(set(chain(*tags))), sum(map(len, tags))
    if len(distinct) > max(MAX_RARE_TAGS, n_words / 2):
        raise error_at(
            options.data[0], None, f"{n_words:,} words have {len(distinct):,} different tags. Check --tag-column."
        )
    warn_of_letter_case(distinct, "tags")
    model.fit(sentences, tags).save(options.output)
    _report({"sentences": len(sentences), "words": n_words, "tags": len(distinct)}, options)


def train_parser(options: argparse.Namespace) -> None:
    model = _new(MaxEntParser, options)
    corpora, sentences, tags = _read_training(model, CONLLU, options)
    heads = [tree for corpus in corpora for tree in corpus.heads()]
    relations = [names for corpus in corpora for names in corpus.labels("deprel")]
    model.fit(sentences, tags, heads, relations).save(options.output)
    summary = {"sentences": len(sentences), "words": sum(map(len, tags)), "relations": len(model.relations_)}
    _report(summary | {"non_projective": model.lifted_.n_sentences, "arcs_lifted": model.lifted_.n_arcs}, options)


def predict_tagger(options: argparse.Namespace) -> None:
    check_data_output(options)
    model = _open(MaxEntTagger, options.model, options)
    reading = TextReading.remembered(model)
    reading = reading.in_format("plain" if reading.format == "tagged" else None).with_options(options, options.data)

    def tagged() -> Iterator[Corpus]:
        for part in _parts(reading.format, options, model):
            part.set_tags(model.predict(reading.tokens(part, model.n_columns_)), reading.tags_at)
            yield part

    write_parts(options.output, tagged())


def predict_parser(options: argparse.Namespace) -> None:
    check_data_output(options)
    model, tagger, reading = _open_parser(options)
    if options.format == "plain" and not tagger:
        raise ValueError("Plain text has no tags: give a --tagger.")

    def parsed() -> Iterator[Corpus]:
        n_sentences = 0
        for part in _parts(options.format or "conllu", options, tagger):
            corpus = part if part.format.name == "conllu" else Corpus.of(part.tokens(), first_id=n_sentences + 1)
            n_sentences += len(part.sentences)
            if part.format.name == "tagged":
                corpus.set_tags(part.column(-1), reading.tags_at)
            corpus.set_arcs(_parse(corpus, model, tagger, reading))
            yield corpus

    write_parts(options.output, parsed())


def evaluate_tagger(options: argparse.Namespace) -> None:
    model = _open(MaxEntTagger, options.model, options)
    reading = TextReading.remembered(model).with_options(options, options.data)
    corpus = _read_with_words(reading, options)
    tags, known = reading.tags(corpus, model.n_columns_), set(map(str, model.classes_))
    predicted = [list(map(str, answers)) for answers in model.predict(reading.tokens(corpus, model.n_columns_))]
    if unknown := [tag for tag in chain(*tags) if tag not in known]:
        message = f"{len(unknown):,} words have a tag that the model lacks, such as {quoted(unknown[0])}."
        warnings.warn(f"{message} They count as wrong.", stacklevel=2)
    scores = {"words": sum(map(len, tags)), "accuracy": accuracy(tags, predicted)}
    if known != {OUTSIDE} and all(map(marks_span, known.union(unknown))):
        scores |= {f"span_{name}": share for name, share in span_scores(tags, predicted)._asdict().items()}
    _report(scores, options)


def evaluate_parser(options: argparse.Namespace) -> None:
    model, tagger, reading = _open_parser(options)
    corpus = _read_with_words(reading, options)
    heads, relations = corpus.heads(), corpus.labels("deprel")
    scores = attachment_scores(heads, relations, _parse(corpus, model, tagger, reading))
    _report({"words": sum(map(len, heads)), "uas": scores.unlabelled, "las": scores.labelled}, options)


ACTIONS = {
    "tagger": {"train": train_tagger, "predict": predict_tagger, "evaluate": evaluate_tagger},
    "parser": {"train": train_parser, "predict": predict_parser, "evaluate": evaluate_parser},
}


def _new(kind: Any, options: argparse.Namespace) -> Any:
    check_model_output(options)
    model = kind(**given(options, *TEXT_SETTINGS, "beam", "n_threads"), verbose=int(sys.stderr.isatty()))
    check_settings(model)
    return model


def _open(kind: Any, path: str, options: argparse.Namespace) -> Any:
    model = load_as(path, kind, kind.__name__)
    # --beam is for the command's own model, not for a parser's tagger.
    return model.set_params(**given(options, "n_threads", *["beam"] * (path == options.model)))


def _open_parser(options: argparse.Namespace) -> tuple[MaxEntParser, MaxEntTagger | None, TextReading]:
    model = _open(MaxEntParser, options.model, options)
    tagger = _open(MaxEntTagger, options.tagger, options) if options.tagger else None
    columns = argparse.Namespace(columns=options.columns, tag_column=options.tag_column)
    return model, tagger, TextReading.remembered(model).in_format("conllu").with_options(columns, options.data)


def _parse(corpus: Corpus, model: MaxEntParser, tagger: MaxEntTagger | None, reading: TextReading) -> list[Any]:
    if tagger:
        tokens = TextReading.remembered(tagger).in_format("conllu").tokens(corpus, tagger.n_columns_)
        corpus.set_tags(tagger.predict(tokens), reading.tags_at)
    return model.predict(reading.tokens(corpus, model.n_columns_), reading.tags(corpus, model.n_columns_))


def _read_training(
    model: Any, reading: TextReading, options: argparse.Namespace
) -> tuple[list[Corpus], list[Any], list[Any]]:
    """The files, their sentences and their tags. The model remembers how they were read."""
    reading = reading.with_options(options, options.data[0])
    corpora = [Corpus.read(path, reading.format, options.encoding) for path in options.data]
    first = corpora[0]
    reading = reading.settled(first)
    for corpus in corpora:
        if corpus.n_columns != first.n_columns:
            cause = f"it has {corpus.n_columns} column(s), but {display_name(first.path)} has {first.n_columns}."
            raise error_at(corpus.path, None, cause if corpus.sentences else "it has no words.")
    model.reading_, n_columns = dict(vars(reading)), len(reading.columns or ())
    tags = [tags for corpus in corpora for tags in reading.tags(corpus, n_columns)]
    return corpora, [tokens for corpus in corpora for tokens in reading.tokens(corpus, n_columns)], tags


def _read_with_words(reading: TextReading, options: argparse.Namespace) -> Corpus:
    corpus = Corpus.read(options.data, reading.format, options.encoding)
    if not corpus.sentences:
        raise error_at(corpus.path, None, "it has no words.")
    return corpus


def _parts(format: str | None, options: argparse.Namespace, tagger: MaxEntTagger | None) -> Iterator[Corpus]:
    endings = tuple(f"/{tag}" for tag in tagger.classes_) if tagger else ()
    for part in Corpus.read_in_parts(options.data, format, options.encoding, PART_WORDS):
        words = list(chain(*part.tokens())) if format == "plain" else []
        if 2 * sum(word.endswith(endings) for word in words if "/" in word) > len(words):
            raise error_at(part.path, None, "its words already have tags. To replace them, give --format tagged.")
        yield part


def _report(figures: dict[str, Any], options: argparse.Namespace) -> None:
    if options.json:
        return print_json(figures)
    shown = {name: f"{value:.4f}" if isinstance(value, float) else f"{value:,}" for name, value in figures.items()}
    print_table((name.replace("_", " "), value) for name, value in shown.items())
