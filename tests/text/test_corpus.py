import gzip

import pytest

from maxent_fast.text.corpus import Corpus, write_parts

CONLLU = """\
# text = I don't # 10 000
1|I|I|PRON|PRP|Case=Nom|2|nsubj|2:nsubj|_
2-3|don't|_|_|_|_|_|_|_|SpaceAfter=No
2|do|do|AUX|VBP|_|0|root|0:root|_
3|n't|not|PART|RB|_|2|advmod|2:advmod|_
3.1|go|go|VERB|VB|_|_|_|2:conj|CopyOf=2
4|10 000|_|NUM|CD|_|2|obj|2:obj|_

# text = 天\u2028气
1|#|_|SYM|NN|_|0|root|0:root|_

""".replace("|", "\t")
COLUMNS = "-DOCSTART- -X- O\n\n# # B-NP\n10\u00a0000 CD I-NP\n\n\nGo VB B-VP\n\n"
TAGGED = "1/2/NUM //SYM\n\nGo/VERB\n"


@pytest.fixture
def read(tmp_path):
    def read(text, format="conllu", encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return Corpus.read(tmp_path / "file", format, encoding)

    return read


def test_comments_ranges_and_empty_nodes_are_not_words(read):
    corpus = read(CONLLU)
    assert corpus.tokens() == [["I", "do", "n't", "10 000"], ["#"]]
    assert corpus.tokens("FORM", 5)[1] == [("#", "NN")]
    assert corpus.heads() == [[2, 0, 2, 2], [0]]


def test_only_what_is_set_changes(read):
    corpus = read(CONLLU)
    corpus.set_tags([["PRON", "VERB", "PART", "NUM"], ["SYM"]])
    corpus.set_arcs([[(2, "nsubj"), (0, "root"), (4, "dep"), (2, "obj")], [(0, "root")]])
    assert corpus.text() == CONLLU.replace("AUX", "VERB").replace("2\tadvmod", "4\tdep")


def test_columns(read):
    corpus = read(COLUMNS, "columns")
    assert corpus.tokens(1, -1) == [[("#", "B-NP"), ("10\u00a0000", "I-NP")], [("Go", "B-VP")]]
    corpus.set_tags([["a", "b"], ["c"]])
    assert corpus.text() == "-DOCSTART- -X- O O\n\n# # B-NP a\n10\u00a0000 CD I-NP b\n\n\nGo VB B-VP c\n\n"
    assert read("New York\t NNP\t\n  is   VBZ ", "columns").tokens(1, 2) == [[("New York", "NNP"), ("is", "VBZ")]]


@pytest.mark.parametrize("comment", ["# id = 7", "# newdoc id = a b c d", "# text =", "# text = a\tb"])
def test_metadata_in_columns_is_kept_and_skipped(read, comment):
    corpus = read(f"{comment}\n# # x=1 O\n# a = O\n\n{comment}\n#tag N x O\n", "columns")
    assert corpus.tokens() == [["#", "#"], ["#tag"]]
    corpus.set_tags([["a", "b"], ["c"]])
    assert corpus.text() == f"{comment}\n# # x=1 O a\n# a = O b\n\n{comment}\n#tag N x O c\n\n"


def test_a_space_before_a_tab_is_a_word(read):
    corpus = read("a\tX\n \tY\n\u3000\tZ\n\n", "columns")
    assert corpus.tokens(1, 2) == [[("a", "X"), (" ", "Y"), ("\u3000", "Z")]]
    assert corpus.text() == "a\tX\n \tY\n\u3000\tZ\n\n"


def test_the_last_slash_starts_the_tag(read):
    corpus = read(TAGGED, "tagged")
    assert corpus.tokens(1, 2) == [[("1/2", "NUM"), ("/", "SYM")], [("Go", "VERB")]]
    for other in (corpus, read("1/2  /\n\nGo", "plain")):
        other.set_tags([["a", "b"], ["c"]])
        assert other.text() == "1/2/a //b\n\nGo/c\n"


@pytest.mark.parametrize(("text", "format"), [(CONLLU, "conllu"), (COLUMNS, "columns"), (TAGGED, "tagged")])
def test_files_as_people_save_them(read, text, format):
    assert read(text, format).text() == text
    assert read("\ufeff" + text.replace("\n", "\r\n"), format).text() == text
    assert read(text.rstrip("\n"), format, "utf-16").text() == text
    assert read(text.replace("\n\n", "\t\n \t\n"), format).tokens(1, -1) == read(text, format).tokens(1, -1)


def test_parts_join_up_to_the_whole(tmp_path):
    (tmp_path / "in.conllu").write_text(CONLLU * 5, "utf-8")
    parts = list(Corpus.read_in_parts(tmp_path / "in.conllu", None, "utf-8", 5))
    assert [len(part.sentences) for part in parts] == [2] * 5
    write_parts(tmp_path / "out.conllu.gz", parts)
    assert Corpus.read(tmp_path / "out.conllu.gz").text() == CONLLU * 5


def test_a_corpus_from_words():
    corpus = Corpus.of([["Go"]])
    corpus.set_arcs([[(0, "root")]])
    assert corpus.text() == "# sent_id = 1\n# text = Go\n1\tGo\t_\t_\t_\t_\t0\troot\t_\t_\n\n"
    assert Corpus.of([["a", "b"], ["c"]], "plain").text() == "a b\nc\n"
    with pytest.raises(ValueError, match="index 1 is empty"):
        Corpus.of([["a"], []])


@pytest.mark.parametrize(
    ("text", "format", "cause"),
    [
        (CONLLU.replace("\t", " "), "conllu", "line 2: CoNLL-U has 10 fields"),
        (CONLLU.replace("\n\n", "\n"), "conllu", "line 9: .* An empty line must end"),
        (CONLLU.replace("PRP", ""), "conllu", "line 2: XPOS is empty"),
        ("a X\nb\n", "columns", "line 2: it has 1 column.*line 1 has 2"),
        ("a\t\tX\n", "columns", "line 1: column 2 is empty"),
        ("a X Y\n\tX\tY\n", "columns", "line 2: column 1 is empty"),
        ("a X\n  X\n", "columns", "line 2: .* If its word is a space"),
        ("# The first one\na X\n", "columns", "line 2: .* give --comments"),
        ("a X\n\n#begin\nb X\n", "columns", "line 3: .* give --comments"),
        ("a b c\nd e\n", "columns", "line 2: .* give --format plain"),
        ("a/X\nb/X c\n", "tagged", "line 2: 'c' is not of the form"),
        ("a/", "tagged", "'a/' is not of the form"),
        ("a", None, "give its --format"),
        ("a", "xml", "must be one of"),
    ],
)
def test_bad_files(read, text, format, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, format)


def test_missing_answers_are_named_by_line(read):
    with pytest.raises(ValueError, match="line 4: UPOS is needed"):
        read(CONLLU.replace("AUX", "_")).labels("upos")
    with pytest.raises(ValueError, match=r"line 2: .* no tree: exactly one"):
        read(CONLLU.replace("2\tobj", "0\tobj")).heads()
    with pytest.raises(ValueError, match="'two' is not a whole number"):
        read(CONLLU.replace("2\tobj", "two\tobj")).heads()
    assert read(CONLLU).labels("feats")[1] == ["_"]


@pytest.mark.parametrize(("format", "tag"), [("conllu", "a\tb"), ("columns", "a\nb"), ("plain", "a/b"), ("plain", "")])
def test_a_tag_that_would_be_misread_is_not_written(format, tag):
    corpus = Corpus.of([["a", "b"]], format)
    before = corpus.text()
    with pytest.raises(ValueError, match="cannot be written"):
        corpus.set_tags([["fine", tag]])
    assert corpus.text() == before


@pytest.mark.parametrize(
    ("name", "format"), [("ud_english_ewt/en_ewt-ud-dev.conllu.gz", None), ("conll2000/test.txt.gz", "columns")]
)
def test_real_files_come_back_byte_for_byte(data, tmp_path, name, format):
    Corpus.read(data / name, format).write(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == gzip.decompress((data / name).read_bytes())


def test_a_list_is_no_column():
    with pytest.raises(ValueError, match=r"as in tokens\(1, 2\)"):
        Corpus.of([["a"]]).tokens([1, 2])
