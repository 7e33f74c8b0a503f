"""The default templates, chosen on development data. None of them names a word, a tag or a language."""


def _lines(text: str) -> list[str]:
    return [template.strip() for line in text.strip().splitlines() for template in line.split(",")]


_TAGGER = _lines("""
    bias, word[0], lower[0], lower[-1], lower[1], shape[0], shape[-1], shape[1], length[0] suffix1[0]
    prefix1[0], prefix2[0], prefix3[0], prefix4[0], suffix1[0], suffix2[0], suffix3[0], suffix4[0], suffix5[0]
    tag[-1], tag[-2] tag[-1], tag[-1] lower[0], tag[-1] shape[0], tag[-1] lower[-1]
    lower[-2], lower[2], lower[-1] lower[0], lower[0] lower[1], suffix1[-1], suffix2[1]
    seen_tags[-1], seen_tags[0], seen_tags[1], seen_tags[2], seen_tags[0] shape[0], tag[-1] seen_tags[0]
    seen_tags[0] seen_tags[1], seen_tags[0] lower[1], lower[-1] seen_tags[0]
    lower[0] usual_tag[1], usual_tag[1] usual_tag[2], tag[-1] usual_tag[1]
""")
_TAGGER_COLUMN = _lines("""
    col[-2], col[-1], col[0], col[1], col[2], col[-2] col[-1], col[-1] col[0], col[0] col[1], col[1] col[2]
    col[-2] col[-1] col[0], col[-1] col[0] col[1], col[0] col[1] col[2]
    tag[-1] col[0], tag[-1] col[-1] col[0], lower[0] col[1], col[-1] lower[0], lower[-1] col[0], col[0] lower[1]
""")
_SEGMENTER = _lines("""
    bias, lower[-1], lower[0], lower[1], lower[2], shape[-1] shape[0] shape[1]
    lower[-1] lower[0], lower[0] lower[1], lower[1] lower[2], word[-1] word[0], word[0] word[1], word[1] word[2]
    tag[-1], tag[-1] lower[0], tag[-1] lower[-1] lower[0], tag[-1] lower[0] lower[1]
""")
_MOVES = _lines("""
    bias, lower[s0], tag[s0], lower[s0] tag[s0], lower[s1], tag[s1], lower[s1] tag[s1]
    lower[0], tag[0], lower[0] tag[0], lower[1], tag[1], lower[s2], tag[s2]
    lower[s0] lower[s1], tag[s0] tag[s1], lower[s0] tag[s0] tag[s1], tag[s0] lower[s1] tag[s1]
    lower[s0] lower[0], tag[s0] tag[0], lower[s0] tag[0], tag[s0] lower[0]
    tag[s1] tag[s0] tag[0], tag[s1] lower[s0] tag[0], tag[s1] tag[s0] lower[0], lower[s1] tag[s0] tag[0]
    tag[s0] tag[0] tag[1], lower[s0] tag[0] tag[1], tag[s0] lower[0] tag[1], tag[s0] tag[0] lower[1]
    tag[s2] tag[s1] tag[s0], lower[s2] tag[s1] tag[s0], tag[s2] tag[s1] lower[s0], tag[s2] lower[s1] tag[s0]
    tag[s1] tag[s0] tag[0] tag[1], tag[s0] tag[0] tag[1] tag[2], tag[s2] tag[s1] tag[s0] tag[0]
    tag[s3] tag[s2] tag[s1] tag[s0]
    tag[s1] tag[s0] relation[s0.l1], tag[s1] tag[s0] relation[s0.r1]
    tag[s1] tag[s0] relation[s1.l1], tag[s1] tag[s0] relation[s1.r1]
    tag[s1] tag[s0] lower[s0.l1], tag[s1] tag[s0] lower[s0.r1], tag[s1] tag[s0] lower[s1.l1]
    tag[s1] tag[s0] lower[s1.r1], lower[s1] lower[s0.l1], lower[s0] lower[s0.l1] tag[s1]
    lower[s1] tag[s0] relation[s0.l1], tag[s1] lower[s0] relation[s0.l1], lower[s1] tag[s0] relation[s1.r1]
    tag[s0] relation[s0.l1] relation[s0.l2], tag[s0] relation[s0.r1] relation[s0.r2]
    tag[s1] relation[s1.l1] relation[s1.l2], tag[s1] relation[s1.r1] relation[s1.r2]
    tag[s1] tag[s0] left_relations[s0], tag[s1] tag[s0] left_relations[s1], tag[s1] tag[s0] right_relations[s1]
    tag[s0] right_relations[s0] tag[0], tag[s0] left_relations[s0] tag[0], tag[s0] relation[s0.l1] lower[0]
    tag[s1] tag[s0] relation[s1.l1] relation[s0.l1], tag[s2] tag[s1] tag[s0] relation[s0.l1]
    tag[s1] tag[s0] tag[0] relation[s0.l1], lower[s2] lower[s0.l1]
    lower[s0] n_left[s0], lower[s0] n_right[s0], lower[s1] n_left[s1], lower[s1] n_right[s1]
    distance[s1] tag[s0] tag[s1], distance[s1] lower[s0], distance[s1] lower[s1], distance[s0] tag[s0] tag[0]
    tag[s1] tag[s1+1] tag[s0-1] tag[s0], tag[s1-1] tag[s1] tag[s0], tag[s0] tag[-1] tag[0]
    suffix2[s0] tag[s0] tag[s1], suffix2[s1] tag[s0] tag[s1], suffix2[0] tag[0] tag[s0], shape[s0] shape[s1] shape[0]
""")
_RELATIONS = _lines("""
    bias, lower[s0], tag[s0], lower[s1], tag[s1], suffix3[s0], suffix3[s1], shape[s0] shape[s1]
    tag[s0] tag[s1], lower[s0] tag[s1], tag[s0] lower[s1], distance[s1] tag[s0] tag[s1]
    tag[s1] tag[s0] tag[0], tag[s2] tag[s1] tag[s0], lower[0], lower[s2], lower[s1-1], lower[s1+1], lower[s0-1]
    tag[s0] lower[s0.l1], tag[s0] lower[s0.l2], tag[s1] lower[s1.l1], suffix2[s0] tag[s0], suffix2[s1] tag[s1]
    tag[s1] tag[s0] relation[s0.l1], tag[s1] tag[s0] relation[s1.l1], tag[s1] tag[s0] relation[s1.r1]
    tag[s0] left_relations[s0], tag[s0] right_relations[s0], tag[s1] left_relations[s1], tag[s1] right_relations[s1]
""")
_PARSER_COLUMN = _lines("""
    col[s0], col[s1], col[0], col[s0] col[s1], col[s0] tag[s0] tag[s1], col[s1] tag[s0] tag[s1], col[0] tag[0] tag[s0]
""")
# These two look no further than the word at place 0.
_PREFIX_TAGGER = _lines("""
    bias, word[0], lower[-1], lower[-2], shape[0], prefix2[0], suffix1[0], suffix2[0], suffix3[0], suffix4[0]
    tag[-1], tag[-2] tag[-1], tag[-1] lower[0], tag[-1] suffix2[0], lower[-1] lower[0]
""")
_PREFIX_TAGGER_COLUMN = _lines("col[0], col[-1], col[-1] col[0], tag[-1] col[0]")
_PREFIX_MOVES = _lines("""
    bias, lower[s0], tag[s0], lower[s1], tag[s1], lower[0], tag[0], tag[s0] tag[s1], tag[s0] tag[0]
    lower[s0] tag[s1], tag[s0] lower[s1], lower[s0] tag[0], tag[s0] lower[0], lower[s0] lower[s1]
    tag[s1] tag[s0] tag[0], tag[s1] lower[s0] tag[0], tag[s1] tag[s0] lower[0], lower[s1] tag[s0] tag[0]
    tag[s2] tag[s1] tag[s0], tag[s2] tag[s1] tag[s0] tag[0], lower[s2] tag[s1] tag[s0]
    tag[s1] tag[s0] tag[s0.l1], tag[s1] tag[s0] tag[s0.r1], tag[s1] tag[s0] tag[s1.l1], tag[s1] tag[s0] tag[s1.r1]
    tag[s1] tag[s0] lower[s0.l1], tag[s0] tag[s0.l1] tag[0], distance[s1] tag[s0] tag[s1], distance[s0] tag[s0] tag[0]
""")
_PREFIX_MOVES_COLUMN = _lines("col[s0] tag[s1], col[s1] tag[s0], col[0] tag[s0]")


def tagger_templates(n_columns: int = 1) -> list[str]:
    return _TAGGER + _for_each_column(_TAGGER_COLUMN, n_columns)


def segmenter_templates() -> list[str]:
    return list(_SEGMENTER)


def move_templates(n_columns: int = 1) -> list[str]:
    return _MOVES + _for_each_column(_PARSER_COLUMN, n_columns)


def relation_templates(n_columns: int = 1) -> list[str]:
    return _RELATIONS + _for_each_column(_PARSER_COLUMN, n_columns)


def prefix_tagger_templates(n_columns: int) -> list[str]:
    return _PREFIX_TAGGER + _for_each_column(_PREFIX_TAGGER_COLUMN, n_columns)


def prefix_move_templates(n_columns: int) -> list[str]:
    return _PREFIX_MOVES + _for_each_column(_PREFIX_MOVES_COLUMN, n_columns)


def _for_each_column(templates: list[str], n_columns: int) -> list[str]:
    return [template.replace("col[", f"col{column}[") for column in range(1, n_columns) for template in templates]
