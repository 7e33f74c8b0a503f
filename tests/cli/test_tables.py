"""Tables that the commands could misread in silence, or refuse for no reason."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from maxent_fast import load

TRIPS = "person,task,price,label\n" + "".join(
    f"{person},{task},{price},{'yes' if (price == low) != (person == task == 2) else 'no'}\n"
    for person, low in ((1, 1), (2, 8))
    for task in (1, 2)
    for price in (low, low + 1)
)


def as_json_lines(table):
    header, *rows = (line.split(",") for line in table.replace("yes", "1").replace(",no", ",0").splitlines())
    return "".join(json.dumps(dict(zip(header, map(int, row), strict=True))) + "\n" for row in rows)


@pytest.mark.parametrize(("name", "text"), [("a.csv", TRIPS), ("a.jsonl", as_json_lines(TRIPS))])
def test_columns_together_name_a_set(run, name, text):
    Path(name).write_text(text)
    run(f"train {name} --group person --group task -C inf -o m")
    assert float(run(f"predict m {name} -p").split()[0]) == pytest.approx(0.75)
    assert run("explain m").split()[-2:] == ["price", "-1.099"]
    run(f"train {name} --group task --ignore person -o m", warning="several chosen candidates")


def test_a_code_is_the_same_with_a_decimal_point(run):
    train = "zone,age,label\n" + "".join(f"{zone},{age},{'aba'[zone - 1]}\n" for age in (30, 40) for zone in (1, 2, 3))
    run("train a.csv --categorical zone -C 100 -o m", a_csv=train)
    files = {"b_csv": "zone,age\n2.0,35\n,35\n", "b_jsonl": '{"zone": 2.0, "age": 35}\n'}
    for name in ("b.csv", "b.jsonl"):
        assert float(run(f"predict m {name} -p", **files).split()[3]) == pytest.approx(0.974, abs=5e-4)


def test_a_column_that_is_unknown_or_absent_is_named(run):
    run("train a.csv -o m", a_csv="weight,n,label\n1.5 kg,1,small\n8 kg,2,big\n")
    run("predict m b.csv", warning="none of the values of 'weight'", b_csv="weight,n\n1.6 kg,1\n9 kg,1\n")
    assert "line 1: in column 'n'" in run("predict m b.jsonl", 1, b_jsonl='{"weight": "8 kg", "N": 1}\n')
    run("train a.jsonl -o m", a_jsonl='{"age":20,"k":"x","label":"n"}\n{"age":60,"k":"z","label":"y"}\n')
    run("predict m b.jsonl", warning="no row has 'age'", b_jsonl='{"age_years":58,"k":"x"}\n')
    assert "line 1: 'age' has the text" in run("predict m b.jsonl", 1, b_jsonl='{"age":"58","k":"x"}\n')


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        ("a.csv", {"a_csv": '"x","label"\n1,0\n8,1\n5,NA\n'}, "line 4: in column 'label', 'NA' marks a missing"),
        ("a.csv --group g", {"a_csv": "g,x,label\n1,1,1\n1,0,0\nNA,1,0\n"}, "line 4: in column 'g', 'NA'"),
        ("a.jsonl", {"a_jsonl": '{"x":1,"label":"NA"}\n'}, "line 1: in 'label', 'NA'"),
        ("a.csv", {"a_csv": "x,label\n1,a\n<NA>,b\n<NA>,a\n"}, "line 3: in column 'x', a number is missing"),
        ("a.csv", {"a_csv": "x,label\n\\N,a\n\\N,b\n2,a\n"}, "--missing indicator"),
        ("a.csv b.csv", {"a_csv": "x,label\n1,a\n,b\n", "b_csv": "x,label\n2,a\n"}, "a.csv, line 3: in column 'x'"),
        ("a.csv", {"a_csv": "day,label\n04.03.2021,y\n15.07.2022,n\n"}, "'day' holds dates"),
        ("a.csv", {"a_csv": "day,label\n2021-03-04 10:00,y\n2022-07-15 9:30,n\n"}, "--ignore, or --categorical"),
        ("a.jsonl", {"a_jsonl": '[{"x":1,"label":"a"},\n {"x":9,"label":"b"}]\n'}, "a JSON array"),
        ("a.csv --text body", {"a_csv": "x,label\n1,a\n2,b\n"}, "no column is named 'body'"),
    ],
)
def test_the_cause_is_named(run, options, files, message):
    assert message in run(f"train {options} -o m", 1, **files)


@pytest.mark.parametrize("label", ["stay.", "ｓｔａｙ"])
def test_labels_that_are_nearly_one_get_a_warning(run, label):
    run("train a.csv -o m", warning="differ only in", a_csv=f"x,label\n1,stay\n2,{label}\n9,leave\n")


def test_the_cures_work(run):
    run("train a.csv --na-is-text -o m", a_csv="x,label\n1,NA\n9,EU\n")
    assert run("evaluate m a.csv").count("NA") == 1
    run("train a.csv --categorical day -o m", a_csv="day,label\n04.03.2021,y\n15.07.2022,n\n")
    assert run("predict m a.csv").split() == ["y", "n"]
    run("train a.csv --missing indicator -C 100 -o m", a_csv="x;label\n1,5;a\n\\N;b\n2,5;a\n;b\n")
    assert run("predict m b.csv", b_csv="x\nNA\n2\n").split() == ["b", "a"]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("a.csv", '"x" "c" "label"\n"1" 1.5 "dark red" "p"\n"2" -2 "b" "q"\n'),
        ("a.csv", "x\tc\tlabel\n1\t1.5\tdark red\tp\n2\t-2\tb\tq\n"),
        ("a.csv", '"x","c","label"\n"Ash",1.5,"dark red","p"\n"Elm",-2,"b","q"\n'),
        ("a.csv --separator §", "x§c§label\n1.5§dark red§p\n-2§b§q\n"),
        ("a.jsonl", '{"x": 1.5, "c": "dark red ", "label": "p "}\n{"x": -2, "c": " b", "label": " q"}\n'),
    ],
)
def test_ordinary_files_are_read(run, options, text):
    run("train clean.csv -o clean", clean_csv="x,c,label\n1.5,dark red,p\n-2,b,q\n")
    Path(options.split()[0]).write_text(text, encoding="utf-8")
    run(f"train {options} -o m")
    assert run("explain m") == run("explain clean")


def test_candidates_that_are_not_on_offer_may_lack_their_numbers(run):
    run("train a.csv --group g --offset o -C inf -o m", a_csv="g,x,o,label\n1,1,0,3\n1,2,0,1\n1,,-inf,0\n")
    np.testing.assert_allclose(np.loadtxt(run("predict m a.csv -p").split()), [0.75, 0.25, 0])
    assert json.loads(run("evaluate m a.csv --json"))["log_likelihood"] == pytest.approx(np.log(0.75**3 / 4))


def test_percentages_as_targets(run):
    files = {"a_csv": "sex\nf\nf\nm\n", "t_csv": "variable,level,total\nsex,f,52%\nsex,m,48 %\n"}
    assert json.loads(run("rake a.csv t.csv --json", **files))["weights"] == pytest.approx([26, 26, 48])


def test_free_text_without_spaces(run):
    table = "Review,label\n这部电影非常好看,好\n演员的表演很精彩,好\n这部电影太无聊了,差\n剧情糟糕又很乏味,差\n"
    run("train a.csv -o m", warning="--text Review", a_csv=table)
    run("train a.csv --text review -C 10 -o m")
    assert run("predict m b.jsonl", b_jsonl='{"Review": "真精彩"}\n{"Review": "故事无聊"}\n').split() == ["好", "差"]
    assert load("m").predict([{"Review": "好看"}]).tolist() == ["好"]


def test_texts_in_folders(run):
    texts = {"wet/1": "rain and\nmore rain", "wet/2": "storm " * 40_000, "dry/1": "sun", "dry/.hidden": "rain"}
    for name, text in texts.items():
        Path("posts", name).parent.mkdir(parents=True, exist_ok=True)
        Path("posts", name).write_text(text)
    run("train posts -C 100 -o m")
    assert run("predict m posts").split() == ["dry", "wet", "wet"]
    assert run("predict m a.csv", a_csv=f"text\n{texts['wet/2']}\nsunny\n").split() == ["wet", "dry"]
    Path("posts/README").write_text("About")
    assert "README: it has no label" in run("train posts -o m", 1)


def test_twenty_newsgroups_from_its_raw_files(run, data):
    """scikit-learn's TfidfVectorizer and LogisticRegression get 82.8 % with their defaults."""
    with tarfile.open(data / "20newsgroups/20news-bydate.tar.gz") as archive:
        archive.extractall(filter="data")
    run("train 20news-bydate-train --encoding latin-1 --tol 1e-4 -o m")
    assert json.loads(run("evaluate m 20news-bydate-test --json"))["accuracy"] > 0.828


def test_whole_labels_with_a_decimal_point_are_integers(run):
    run("train a.csv -o m", a_csv="x,label\n1,0\n2,0.0\n3,1.0\n4,1\n5,1.00\n")
    assert load("m").classes_.tolist() == [0, 1]
    assert json.loads(run("evaluate m b.csv --json", b_csv="x,label\n1,0.0\n5,1\n"))["accuracy"] == 1
