"""Training, applying and scoring a tagger, a segmenter or a parser on files."""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

from maxent_fast.base.settings import check_settings
from maxent_fast.cli.destinations import check_data_output, check_model_output
from maxent_fast.cli.fitting import warn_of_letter_case
from maxent_fast.cli.options import TEXT_SETTINGS, given
from maxent_fast.cli.output import print_json, print_table
from maxent_fast.cli.text_reading import TextReading, check_is_columns, read_corpus, read_parts, read_words
from maxent_fast.files import write_text
from maxent_fast.io.source import composed, display_name, error_at, in_batches, quoted
from maxent_fast.loading import load_as
from maxent_fast.messages import warn
from maxent_fast.text.corpus import Corpus, write_parts
from maxent_fast.text.evaluation import (
    SpanScores,
    accuracy,
    attachment_scores,
    is_span_scheme,
    span_scores,
    span_scores_by_type,
    word_scores,
)
from maxent_fast.text.formats import is_named_conllu, text_lines
from maxent_fast.text.parser import MaxEntParser
from maxent_fast.text.segments import with_spaces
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


def train_segmenter(options: argparse.Namespace) -> None:
    model = _new(MaxEntTagger, options)
    sentences = [words for path in options.data for words in read_words(path, options)]
    model.fit_segmenter(sentences).save(options.output)
    _report({"sentences": len(sentences), "words": sum(map(len, sentences))}, options)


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
            check_is_columns(part, model, options)
            part.set_tags(model.predict(reading.tokens(part, model.n_columns_)), reading.tags_at)
            yield part

    write_parts(options.output, tagged())


def predict_segmenter(options: argparse.Namespace) -> None:
    check_data_output(options)
    model = _open(MaxEntTagger, options.model, options, is_segmenter=True)
    if is_named_conllu(options.data):
        raise error_at(options.data, None, "CoNLL-U is already split into words. Give raw text, a sentence a line.")

    def spaced() -> Iterator[str]:
        for batch in in_batches(text_lines(options.data, options.encoding)):
            texts = [text for _, text in batch]
            yield "".join(f"{line}\n" for line in map(with_spaces, texts, model.segment(texts)))

    write_text(options.output, spaced())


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
    corpus = read_corpus(options.data, reading.format, options)
    check_is_columns(corpus, model, options)
    tags, names = reading.tags(corpus, model.n_columns_), {tag: composed(str(tag)) for tag in model.classes_}
    known = set(names.values())
    predicted = [[names[tag] for tag in found] for found in model.predict(reading.tokens(corpus, model.n_columns_))]
    if unknown := [tag for tag in chain(*tags) if tag not in known]:
        message = f"{len(unknown):,} words have a tag that the model lacks, such as {quoted(unknown[0])}."
        warn(f"{message} They count as wrong.")
    scores = {"words": sum(map(len, tags)), "accuracy": accuracy(tags, predicted)}
    by_type = {}
    if is_span_scheme(known.union(unknown)):
        scores |= {f"span_{name}": score for name, score in span_scores(tags, predicted)._asdict().items()}
        by_type = span_scores_by_type(tags, predicted)
    # Bare tags have the one type "", whose scores are those of the whole.
    _report(scores, options, by_type if any(by_type) else None)


def evaluate_segmenter(options: argparse.Namespace) -> None:
    model = _open(MaxEntTagger, options.model, options, is_segmenter=True)
    sentences = read_words(options.data, options)
    scores = word_scores(sentences, model.segment(["".join(words) for words in sentences]))
    figures = {f"word_{name}": score for name, score in scores._asdict().items()}
    _report({"words": sum(map(len, sentences))} | figures, options)


def evaluate_parser(options: argparse.Namespace) -> None:
    model, tagger, reading = _open_parser(options)
    corpus = read_corpus(options.data, reading.format, options)
    heads, relations = corpus.heads(), corpus.labels("deprel")
    scores = attachment_scores(heads, relations, _parse(corpus, model, tagger, reading))
    _report({"words": sum(map(len, heads)), "uas": scores.unlabelled, "las": scores.labelled}, options)


ACTIONS = {
    "tagger": {"train": train_tagger, "predict": predict_tagger, "evaluate": evaluate_tagger},
    "segmenter": {"train": train_segmenter, "predict": predict_segmenter, "evaluate": evaluate_segmenter},
    "parser": {"train": train_parser, "predict": predict_parser, "evaluate": evaluate_parser},
}


def _new(kind: Any, options: argparse.Namespace) -> Any:
    check_model_output(options)
    model = kind(**given(options, *TEXT_SETTINGS, "beam", "n_threads"), verbose=int(sys.stderr.isatty()))
    check_settings(model)
    return model


def _open(kind: Any, path: str, options: argparse.Namespace, *, is_segmenter: bool = False) -> Any:
    model = load_as(path, kind, "segmenter" if is_segmenter else kind.__name__)
    if kind is MaxEntTagger and model.is_segmenter_ != is_segmenter:
        found, wanted = ("tagger", "segmenter") if is_segmenter else ("segmenter", "tagger")
        raise ValueError(f"{path} holds a {found}, not a {wanted}. Use it with the {found} command.")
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
    corpora = [read_corpus(path, reading.format, options) for path in options.data]
    first = corpora[0]
    reading = reading.settled(first)
    for corpus in corpora:
        if corpus.n_columns != first.n_columns:
            cause = f"it has {corpus.n_columns} column(s), but {display_name(first.path)} has {first.n_columns}."
            raise error_at(corpus.path, None, cause)
    model.reading_, n_columns = dict(vars(reading)), len(reading.columns or ())
    tags = [tags for corpus in corpora for tags in reading.tags(corpus, n_columns)]
    return corpora, [tokens for corpus in corpora for tokens in reading.tokens(corpus, n_columns)], tags


def _parts(format: str | None, options: argparse.Namespace, tagger: MaxEntTagger | None) -> Iterator[Corpus]:
    endings = tuple(composed(f"/{tag}") for tag in tagger.classes_) if tagger else ()
    for part in read_parts(options.data, format, options, PART_WORDS):
        words = list(chain(*part.tokens())) if format == "plain" else []
        if 2 * sum(composed(word).endswith(endings) for word in words if "/" in word) > len(words):
            raise error_at(part.path, None, "its words already have tags. To replace them, give --format tagged.")
        yield part


def _report(figures: dict[str, Any], options: argparse.Namespace, by_type: dict[str, SpanScores] | None = None) -> None:
    if options.json:
        types = {"span_types": {name: scores._asdict() for name, scores in by_type.items()}} if by_type else {}
        return print_json(figures | types)
    shown = {name: f"{value:.4f}" if isinstance(value, float) else f"{value:,}" for name, value in figures.items()}
    print_table((name.replace("_", " "), value) for name, value in shown.items())
    if by_type:
        rows = [(name, *(f"{score:.4f}" for score in scores)) for name, scores in by_type.items()]
        print()
        print_table([("type", *SpanScores._fields), *rows])
