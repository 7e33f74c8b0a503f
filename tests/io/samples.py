"""A small valid file of each format, with what it must read as. The fuzzer starts from these too."""

import struct
from typing import NamedTuple

from scipy import sparse

from maxent_fast.io.reading import Reading


class Sample(NamedTuple):
    text: str
    reading: Reading
    labels: list
    rows: list[dict[str, float]]
    groups: list[int] | None = None


def rows_of(data):
    table = sparse.csr_array(data.X).toarray()
    return [{name: value for name, value in zip(data.names, row.tolist(), strict=True) if value} for row in table]


def idx_bytes(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


_NAMED = [{"sunny": 1, "hot": 2}, {"雨": 1, "café": 1}, {}]
_VALUED = [{"wet": 1.5, "cold": -2}, {"dry": 1e-3}]
_TABLE = [
    {"sky=sunny": 1, "heat": 29.5, "income": 1250},
    {"sky=雨, 风": 1, "heat": -3.25, "income": 48000},
    {"heat": 0.125},
]
_LABELS = ["no", "yes", "no"]
_CHOICES = [{"cost": 2, "by=bus": 1}, {"cost": 3.5, "by=car": 1}, {"cost": 1, "by=bus": 1}, {"cost": 4, "by=car": 1}]

SAMPLES = {
    "events": Sample("no sunny hot hot\nyes 雨\tcafé\nno\n", Reading("events"), _LABELS, _NAMED),
    "events-last": Sample("sunny hot hot no\n雨 café yes \nno\n", Reading("events", label="last"), _LABELS, _NAMED),
    "events-colon": Sample("a wet:1.5 cold:-2\nb dry:1e-3\n", Reading("events", values="colon"), ["a", "b"], _VALUED),
    "events-equals": Sample(
        "a wet=1.5 home=away\nb x=y=2 bare\n",
        Reading("events", values="equals"),
        ["a", "b"],
        [{"wet": 1.5, "home=away": 1}, {"x=y": 2, "bare": 1}],
    ),
    "csv": Sample(
        'sky,heat,income,label\nsunny,29.5,1250,no\n"雨, 风",-3.25,48000,yes\n,0.125,0,no\n',
        Reading("csv"),
        _LABELS,
        _TABLE,
    ),
    "csv-semicolons": Sample(
        "Weather log\n\nsky;heat;income;label\nsunny;29,5;1.250;no\n;;;\n雨, 风;-3,25;48 000;yes\n;0,125;0;no\n",
        Reading("csv"),
        _LABELS,
        _TABLE,
    ),
    "csv-candidates": Sample(
        "trip,by,cost,chosen,n,size\nb,bus,2,yes,2,0\nb,car,3.5,no,2,-1\na,bus,1,no,1,0\na,car,4,yes,1,0.5\n",
        Reading("csv", label="chosen", group="trip", weight="n", offset="size"),
        [1, 0, 0, 1],
        _CHOICES,
        [0, 0, 1, 1],
    ),
    "tsv": Sample(
        "sky\theat\tincome\tlabel\nsunny\t29.5\t1250\tno\n雨, 风\t-3.25\t48000\tyes\n\t0.125\t0\tno\n",
        Reading("tsv"),
        _LABELS,
        _TABLE,
    ),
    "jsonl": Sample(
        '{"sky": "sunny", "heat": 29.5, "income": 1250, "label": "no"}\n'
        '{"label": "yes", "sky": ["雨, 风"], "heat": -3.25, "income": 48000}\n'
        '{"sky": null, "heat": 0.125, "label": "no"}\n',
        Reading("jsonl"),
        _LABELS,
        _TABLE,
    ),
    "jsonl-candidates": Sample(
        '{"q": 7, "label": 1, "cost": 2, "by": "bus"}\n{"q": 7, "label": 0, "cost": 3.5, "by": "car"}\n'
        '{"q": 3, "label": false, "cost": 1, "by": "bus"}\n{"q": 3, "label": true, "cost": 4, "by": "car"}\n',
        Reading("jsonl", group="q"),
        [1, 0, 0, 1],
        _CHOICES,
        [0, 0, 1, 1],
    ),
    "libsvm": Sample(
        "# a comment\n+1 1:0.5 3:2 # another\n-1 2:1e2\n",
        Reading("libsvm"),
        ["1", "-1"],
        [{"1": 0.5, "3": 2}, {"2": 100}],
    ),
    "libsvm-candidates": Sample(
        "1 qid:9 0:1\n0 qid:9 2:1\n2 qid:4 0:3\n",
        Reading("libsvm", group="qid"),
        [1, 0, 2],
        [{"0": 1}, {"2": 1}, {"0": 3}],
        [0, 0, 1],
    ),
    "megam": Sample(
        "# a comment\n1 $$$WEIGHT 2.5 wet 1.5 cold -2\n0 dry 1e-3\nDEV\n1 wet 4\n",
        Reading("megam", values="pairs", section="train"),
        ["1", "0"],
        _VALUED,
    ),
    "megam-explicit": Sample(
        "1 # a b # a c\n0 # c # # b\n",
        Reading("megam-explicit"),
        [0, 1, 1, 0, 0],
        [{"a": 1, "b": 1}, {"a": 1, "c": 1}, {"c": 1}, {}, {"b": 1}],
        [0, 0, 1, 1, 1],
    ),
    "tadm": Sample(
        "&header\nsize=2\n/\n2\n5 2 10 1 2 0.5\n0 0\n1\n3 1 0 2\n",
        Reading("tadm"),
        [5, 0, 3],
        [{"10": 1, "2": 0.5}, {}, {"0": 2}],
        [0, 0, 1],
    ),
    "tadm-names": Sample("2\n1 a:b|c d\n0 d d\n", Reading("tadm"), [1, 0], [{"a:b|c": 1, "d": 1}, {"d": 2}], [0, 0]),
    "otsoft": Sample(
        "\t\t\tMax\t*Coda\n\t\t\tM\tC\ntat\ttat\t3\t\t1\n\tta\t1\t1\t0\nat\t'a\t\t2\n",
        Reading("otsoft"),
        [3, 1, 0],
        [{"*Coda": -1}, {"Max": -1}, {"Max": -2}],
        [0, 0, 1],
    ),
}

ZHANG_LE_MODEL = "#txt,maxent\n# a comment\n2\nwet\ndry\n3\nz\na\nm\n2 0 2\n1 1\n3\n0.5\n-1.0\n2.0\n"
