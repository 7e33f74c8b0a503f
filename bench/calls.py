"""Every public call and command with default settings, on a small and a large input: python -m bench.calls [GROUP …]

No constant of the library was tuned on these inputs. It has no peers: its use is to show which call stands out.
Commands run in this process, so their times leave out Python's start.
"""

import argparse
import contextlib
import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import maxent_fast as mf
from bench.datasets import read_bytes
from bench.measure import timed
from maxent_fast import plot
from maxent_fast.cli.main import main as run_command
from maxent_fast.crfsuite import CRF
from maxent_fast.nltk import MaxentClassifier
from maxent_fast.text import evaluation
from maxent_fast.text.corpus import Corpus

# Rows of a table, and sentences of a text.
SMALL, LARGE = (1000, 100), (200_000, 4000)
NUMBERS = ["income", "age", "visits", "score"]

Calls = Iterator[tuple[str, Callable[[], object]]]


def customers(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Unscaled numbers and long-tailed categories, with one of four plans as the label."""
    random = np.random.default_rng(n_rows)
    income, age = random.lognormal(10, 0.7, n_rows), random.integers(18, 90, n_rows)
    X = pd.DataFrame({"income": income, "age": age, "visits": random.poisson(2, n_rows)})
    X["score"] = random.normal(size=n_rows)
    scores = ((X - X.mean()) / X.std()).to_numpy() @ random.normal(0, 0.4, (4, 4))
    for name, n_levels in {"sex": 2, "region": 12, "job": 10 + n_rows // 1000}.items():
        codes = ((n_levels + 1) ** random.random(n_rows)).astype(int) - 1
        X[name] = np.char.add(name[0], codes.astype(str))
        scores += random.normal(0, 0.4, (n_levels, 4))[codes]
    return X, np.array(["free", "basic", "plus", "pro"])[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]


def methods(model: object, names: str, *arguments: object) -> Calls:
    for name in names.split():
        yield f"{type(model).__name__}.{name}", partial(getattr(model, name), *arguments)


def saving(model: object) -> Calls:
    yield from methods(model, "save", "model.maxent")
    yield f"load, {type(model).__name__}", partial(mf.load, "model.maxent")


def commands(*lines: str) -> Calls:
    def run(words: list[str]) -> None:
        with open("printed.txt", "w") as file, contextlib.redirect_stdout(file), contextlib.redirect_stderr(file):
            status = run_command(words)
        if status:
            raise RuntimeError(Path("printed.txt").read_text())

    for line in lines:
        yield f"maxent-fast {line}", partial(run, line.split())


def drawn(draw: Callable[..., object], *arguments: object) -> tuple[str, Callable[[], object]]:
    return f"{draw.__name__}, drawn", lambda: draw(*arguments).savefig(io.BytesIO())


def classifier(n_rows: int, _: int) -> Calls:
    (X, y), model = customers(n_rows), mf.MaxEntClassifier()
    for form, rows in {"array": X[NUMBERS].to_numpy(), "dicts": X.to_dict("records"), "frame": X}.items():
        yield f"fit, {form}", partial(model.fit, rows, y)
        yield f"predict_proba, {form}", partial(model.predict_proba, rows)
    yield from methods(model, "predict decision_function", X)
    yield from methods(model, "score summary", X, y)
    yield from methods(model, "to_onnx", "model.onnx")
    yield from saving(model)
    yield "fit, L1", partial(mf.MaxEntClassifier(l1_ratio=1).fit, X, y)
    yield "strongest_features", partial(mf.strongest_features, model)
    yield "contributions", partial(mf.contributions, model, X[:1])
    yield "expectations", partial(mf.expectations, model, X, y)
    yield from methods(search := mf.MaxEntClassifierCV(), "fit", X, y)
    yield from methods(mf.GainSelector(), "fit_transform", X, y)
    yield from (drawn(plot.weights, model), drawn(plot.convergence, model), drawn(plot.cross_validation, search))
    yield drawn(plot.regularisation_path, model, X, y)
    pairs = list(zip(X.drop(columns=["income", "score"]).to_dict("records"), y.tolist(), strict=True))
    yield "MaxentClassifier.train", partial(MaxentClassifier.train, pairs, trace=0)
    yield from methods(MaxentClassifier.train(pairs[:1000], trace=0), "classify_many", [row for row, _ in pairs])
    X.assign(label=y).to_csv("rows.csv", index=False)
    X.assign(label=y).to_json("rows.jsonl", orient="records", lines=True)
    yield from commands("train rows.jsonl -o rows.maxent", "train rows.csv -o rows.maxent", "explain rows.maxent")
    yield from commands(*(f"{name} rows.maxent rows.csv" for name in ("predict", "predict -p", "evaluate", "summary")))


def ranker(n_rows: int, _: int) -> Calls:
    wide, choice = customers(n_rows)
    plans, random = sorted(set(choice)), np.random.default_rng(0)
    wide = wide.assign(choice=choice, **{f"{plan}_price": random.uniform(0, 50, n_rows) for plan in plans})
    to_long = partial(mf.wide_to_long, wide, "choice", plans, {"price": "{}_price", "income": {"pro": "income"}})
    yield "wide_to_long", to_long
    rows, model = to_long(), mf.MaxEntRanker()
    yield from methods(model, "fit score log_likelihood", rows.X, rows.y, rows.groups)
    yield from methods(model, "predict predict_proba", rows.X, rows.groups)
    yield from methods(model, "summary standard_errors", "robust")
    yield from saving(model)
    yield "elasticities", partial(mf.elasticities, model, rows.X, rows.groups, rows.candidates, "price")
    functions = [lambda age, plan: age * (plan == "pro"), lambda age, plan: plan == "free"]
    yield from methods(by_functions := mf.FeatureFunctionModel(functions, plans), "fit", list(wide.age), list(choice))
    yield from methods(by_functions, "predict", list(wide.age))
    pd.DataFrame(rows.X).assign(label=rows.y, person=rows.groups).to_csv("sets.csv", index=False)
    yield from commands("train sets.csv --group person -o sets.maxent", "predict sets.maxent sets.csv")


def weighting(n_rows: int, _: int) -> Calls:
    X, plan = customers(n_rows)
    wanted = 1 + (plan == "pro")
    margins = {name: pd.Series(wanted).groupby(X[name]).sum().to_dict() for name in ("sex", "region", "job")}
    yield "rake", partial(mf.rake, X, margins)
    yield "rake, with trimming", partial(mf.rake, X, margins, ratio_bounds=(0.75, 1.5))
    replicates = np.random.default_rng(0).exponential(size=(n_rows, 40))
    yield "rake, 40 replicates", partial(mf.rake, X, margins, replicate_weights=replicates)
    with_income = margins | {"income": float(wanted @ X.income)}
    yield "rake, 40 replicates and a total", partial(mf.rake, X, with_income, replicate_weights=replicates)
    yield "balance", partial(mf.balance, X.drop(columns="job"), X.drop(columns="job")[plan == "basic"])
    yield from methods(mf.rake(X, margins), "summary balance_table")
    yield drawn(plot.balance, mf.balance(X[NUMBERS], X[NUMBERS][plan == "basic"]))
    yield "ipf", partial(mf.ipf, replicates, {0: wanted, 1: np.full(40, wanted.sum() / 40)})
    yield "maxent_distribution", partial(mf.maxent_distribution, replicates, np.full(40, 1.02))
    X.to_csv("survey.csv", index=False)
    targets = [(name, *pair) for name, totals in margins.items() for pair in totals.items()]
    pd.DataFrame(targets, columns=["variable", "level", "total"]).to_csv("targets.csv", index=False)
    yield from commands("rake survey.csv targets.csv -o weighted.csv")


def species(n_rows: int, _: int) -> Calls:
    X, plan = customers(n_rows // 4)
    X, seen = X.drop(columns="job"), (plan == "pro") & (np.arange(len(X)) % 3 == 0)
    model = mf.MaxEntSpeciesModel()
    yield from methods(model, "fit score permutation_importance", X, seen)
    yield from methods(model, "predict", X)
    yield from methods(model, "to_lambdas", "model.lambdas")
    yield from saving(model)
    yield drawn(model.plot_responses)
    yield from methods(mf.MaxEntSpeciesSearch(), "fit", X, seen)
    table = X[NUMBERS].assign(species="frog", x=0, y=0)[["species", "x", "y", *NUMBERS]]
    table[seen].to_csv("seen.csv", index=False)
    table[~seen].to_csv("all.csv", index=False)
    yield from commands("species train seen.csv all.csv -o models", "species predict models all.csv")


def chinese(n_sentences: int) -> Corpus:
    sentences = read_bytes("ud_chinese_gsd/zh-ud-train.conllu.gz").split(b"\n\n")
    Path("trees.conllu").write_bytes(b"\n\n".join(sentences[:n_sentences]) + b"\n\n")
    corpus = Corpus.read("trees.conllu")
    Path("words.txt").write_text("".join(" ".join(words) + "\n" for words in corpus.tokens()))
    return corpus


def text(_: int, n_sentences: int) -> Calls:
    corpus = chinese(n_sentences)
    yield "Corpus.read", partial(Corpus.read, "trees.conllu")
    yield from methods(corpus, "write", "copy.conllu")
    words, tags, tagger, parser = corpus.tokens(), corpus.labels("xpos"), mf.MaxEntTagger(), mf.MaxEntParser()
    yield from methods(tagger, "fit score", words, tags)
    yield from methods(tagger, "predict predict_proba", words)
    yield from methods(tagger, "predict_n_best", words, 5)
    yield from saving(tagger)
    yield from methods(tagger, "fit_segmenter", words)
    yield from methods(tagger, "segment", ["".join(sentence) for sentence in words])
    yield "word_scores", partial(evaluation.word_scores, words, words)
    yield from methods(parser, "fit score", words, tags, corpus.heads(), corpus.labels("deprel"))
    yield from methods(parser, "predict", words, tags)
    yield from methods(parser, "predict_n_best", words, tags, 5)
    yield from saving(parser)
    X, crf = [[{"word": word, "last": word[-1], "length": len(word)} for word in own] for own in words], CRF()
    yield from methods(crf, "fit score", X, tags)
    yield from methods(crf, "predict predict_marginals", X)
    yield from methods(crf, "predict_n_best", X, 5)
    yield from saving(crf)
    for name, data in {"tagger": "trees.conllu", "parser": "trees.conllu", "segmenter": "words.txt"}.items():
        yield from commands(f"{name} train {data} -o m", f"{name} predict m {data}", f"{name} evaluate m {data}")
    lines = (
        "".join(f"{tag}\tw={word}\n" for word, tag in zip(*own, strict=True))
        for own in zip(words, corpus.labels("upos"), strict=True)
    )
    Path("chain.txt").write_text("\n".join(lines).replace("=:", "=colon").replace(":", ""))
    yield from commands("crf train chain.txt -o m", "crf predict m chain.txt", "crf evaluate m chain.txt")


def language(_: int, n_sentences: int) -> Calls:
    words = chinese(n_sentences).tokens()
    topics = [place // 10 % 20 for place in range(len(words))]
    yield "fit, 20 topics", partial(mf.MaxEntLanguageModel().fit, words, topics)
    for features in (["classes", "skips", "cache"], []):
        model = mf.MaxEntLanguageModel(features=features)
        for name, call in [
            *methods(model, "fit perplexity score_words", words),
            *methods(model, "next_words", words[0][:3]),
            *methods(model, "sample", 20),
            *saving(model),
        ]:
            yield name + ", with features" * bool(features), call
    yield from methods(model, "prune", n_kept := 2 * len(model.vocabulary_))
    yield from methods(model, "to_arpa", "model.arpa")
    yield from commands("lm train words.txt -o m", "lm perplexity m words.txt", "lm score m words.txt")
    yield from commands(f"lm prune m --ngrams {n_kept} -o small", "lm export m -o m.arpa")


GROUPS = {group.__name__: group for group in (classifier, ranker, weighting, species, text, language)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    names = parser.parse_args().groups
    warnings.simplefilter("ignore")
    print("| Call | Small, ms | Large, ms |\n| --- | --- | --- |")
    for name in names:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            # The first of the two small runs pays for imports.
            small = [timed(call, 2)[0] for _, call in GROUPS[name](*SMALL)]
            for seconds, (label, call) in zip(small, GROUPS[name](*LARGE), strict=True):
                print(f"| {label} | {1e3 * seconds:,.1f} | {1e3 * timed(call)[0]:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
