"""`crf`, with the actions `train`, `predict` and `evaluate`, on CRFsuite's text format."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from maxent_fast.cli.destinations import check_model_output
from maxent_fast.cli.options import (
    add_encoding_option,
    add_json_option,
    add_output_options,
    add_threads_option,
    given,
    reading_from,
)
from maxent_fast.io.reading import Reading

# By the estimator's name for each setting.
SETTINGS: dict[str, dict[str, Any]] = {
    "c1": {"type": float, "help": "the strength of L1 regularisation (default: 0)"},
    "c2": {"type": float, "help": "the strength of L2 regularisation (default: 1)"},
    "min_freq": {"type": float, "metavar": "N", "help": "drop features whose values add up to less (default: 0)"},
    "all_possible_states": {"action": "store_true", "help": "give weights to unseen pairs of attribute and label"},
    "all_possible_transitions": {"action": "store_true", "help": "give weights to unseen pairs of labels"},
    "max_iterations": {"type": int, "metavar": "N", "help": "the most updates to make"},
    "tol": {"type": float, "help": "the relative distance from the optimum to reach (default: 1e-6)"},
}


def add_commands(commands: Any) -> None:
    group = commands.add_parser(
        "crf",
        help="label sequences by a conditional random field",
        description="A linear-chain CRF on CRFsuite's text format: lines of a label and attributes, parted by tabs.",
    )
    actions = group.add_subparsers(title="actions", required=True, metavar="ACTION")
    train = actions.add_parser("train", help="fit a CRF")
    train.add_argument("data", nargs="+", metavar="DATA", help="files, or - for stdin")
    add_output_options(train, required=True, metavar="MODEL", help="where to save the model")
    for name, details in SETTINGS.items():
        train.add_argument(f"--{name.replace('_', '-')}", default=None, **details)
    predict = actions.add_parser("predict", help="print a label for each token, and an empty line after each sequence")
    predict.add_argument("-p", "--probabilities", action="store_true", help="add each label's marginal probability")
    evaluate = actions.add_parser("evaluate", help="print the accuracy of tokens and of whole sequences")
    for action in (predict, evaluate):
        action.add_argument("model", metavar="MODEL", help="a saved CRF")
        action.add_argument("data", metavar="DATA", help="a file, or - for stdin")
    for action, run in ((train, _train), (predict, _predict), (evaluate, _evaluate)):
        add_threads_option(action)
        add_encoding_option(action)
        add_json_option(action)
        action.set_defaults(run=run)


def _train(options: argparse.Namespace) -> None:
    from maxent_fast.crfsuite import CRF
    from maxent_fast.io.sequences import read_sequences

    check_model_output(options)
    model, y = CRF(**given(options, *SETTINGS, "n_threads"), verbose=sys.stderr.isatty()), []

    def sequences() -> Iterator[list[Any]]:
        """A fit reads all of X before y."""
        for path in options.data:
            for tokens, labels in read_sequences(path, reading_from(options, Reading()), labelled=True):
                y.append(labels)
                yield tokens

    model.fit(sequences(), y).set_params(verbose=False, n_threads=None).save(options.output)
    result, facts = model.result_, {"sequences": len(y), "labels": len(model.classes_)}
    facts |= {"attributes": model.num_attributes_, "iterations": result.n_iter}
    _report(facts | {"objective": result.objective, "bound": result.bound, "status": str(result.status)}, options)


def _pieces(options: argparse.Namespace, *, labelled: bool) -> Iterator[tuple[Any, Any, Any]]:
    """The model, with the tokens and labels of as many sequences as have arrived."""
    from maxent_fast.crfsuite import CRF
    from maxent_fast.io.sequences import read_sequences
    from maxent_fast.io.source import Feed, no_rows
    from maxent_fast.loading import load_as

    model, reading = load_as(options.model, CRF, "CRF"), reading_from(options, Reading())
    feed, has_rows = Feed(options.data, reading), False
    model.set_params(**given(options, "n_threads"))
    while not feed.has_ended:
        if sequences := list(read_sequences(feed, reading, labelled=labelled)):
            has_rows = True
            yield model, *zip(*sequences, strict=True)
    if not has_rows:
        raise no_rows(options.data)


def _predict(options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_json
    from maxent_fast.display import printable

    for model, X, _ in _pieces(options, labelled=False):
        marginals = model.predict_marginals(X) if options.probabilities else [None] * len(X)
        for labels, own in zip(model.predict(X), marginals, strict=True):
            chances = [token[label] for token, label in zip(own or (), labels, strict=False)]
            if options.json:
                print_json({"labels": labels} | ({"probabilities": chances} if own else {}))
            else:
                lines = map("{}\t{!r}".format, map(printable, labels), chances) if own else map(printable, labels)
                print("\n".join(lines), end="\n\n")
        sys.stdout.flush()


def _evaluate(options: argparse.Namespace) -> None:
    n_sequences = n_tokens = n_right = n_whole = 0
    for model, X, y in _pieces(options, labelled=True):
        for found, labels in zip(model.predict(X), y, strict=True):
            right = sum(map(str.__eq__, map(str, found), labels))
            n_sequences, n_tokens = n_sequences + 1, n_tokens + len(labels)
            n_right, n_whole = n_right + right, n_whole + (right == len(labels))
    scores = {"accuracy": n_right / n_tokens, "sequence_accuracy": n_whole / n_sequences}
    _report({"sequences": n_sequences, "tokens": n_tokens} | scores, options)


def _report(facts: dict[str, Any], options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_json, print_table

    if options.json:
        return print_json(facts)
    shown = (
        (name.replace("_", " "), f"{fact:.6g}" if isinstance(fact, float) else fact) for name, fact in facts.items()
    )
    print_table(shown, n_left=2)
