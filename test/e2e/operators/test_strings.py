"""Strings: at the boundary, through other operators, and in their own."""

import re

import numpy as np
import pytest

import onnxc
from harness import Graph, check, compile_model, parse


def strings(*values):
    return np.array(values, object)


def on_strings(op, shape=("N",), outputs=1, **attributes):
    graph = Graph()
    results = graph.node(op, graph.input(shape, object, "x"), outputs=outputs, **attributes)
    graph.output(*([results] if outputs == 1 else results))
    return graph.model()


def test_strings_move_through_other_operators():
    model = parse(
        """(string[N] x) => (string[?] y, string[?] distinct, bool[N] same) {
        same = Equal(x, word)
        chosen = Where(same, other, x)
        both = Concat<axis=0>(chosen, x)
        y = Gather(both, order)
        distinct = Unique(both) }""",
        word=strings("b"),
        other=strings("żółw"),
        order=[-1, 0, 1],
    )
    check(model, {"x": strings("b", "", "ab", "a", "b")}, {"x": strings("")})


def test_strings_made_in_a_loop_and_a_branch():
    model = parse("""(int64 n, bool c, string[2] x) => (string[2] y, string[?,2] all) {
        y, all = Loop(n, "", x) <body = b (int64 i, bool go, string[2] s)
                => (bool on, string[2] t, string[2] u) {
            on = Identity(go)
            tail = If(c) <then_branch = t () => (string a) { a = Cast<to=8>(i) },
                          else_branch = e () => (string b) { b = Constant<value_string="!">() }>
            t = StringConcat(s, tail)
            u = Identity(t) }> }""")
    x = strings("a", "")
    check(model, *({"n": np.array(12), "c": np.array(c), "x": x} for c in (True, False)))


def test_sequence_of_strings():
    model = parse("""(seq(string[?]) s, string[2] x) => (seq(string[?]) t) {
        t = SequenceInsert(s, x) }""")
    check(model, {"s": [strings("a", "bc", ""), strings("é")], "x": strings("x", "yz")})


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": "--"}, {"delimiter": " ", "maxsplit": 2}]
)
def test_split(attributes):
    x = strings(" a  b--c d", "--", "é---x", "one")
    check(on_strings("StringSplit", outputs=2, **attributes), {"x": x})


@pytest.mark.parametrize(
    "pattern",
    [
        r"(a|bc)*d?",
        r".*\ba\B.*|\w+\b",
        r"^[^\d\s]{2,3}$",
        r"(?i)É\w+|x{2}",
        r"(?:a*)*b|\x41.?",
        r"[]a-]+\.|(a{1,}b){2}",
    ],
)
def test_regular_expressions(pattern):
    x = strings("", "a", "abcad", "éa_", "xX", "A€", "A\n", "aab", "]-a.", "abaab", "ab1", "aaaa")
    (matches,) = compile_model(on_strings("RegexFullMatch", pattern=pattern)).run({"x": x})
    assert list(matches) == [
        bool(re.fullmatch(pattern, text, re.ASCII * ("É" not in pattern))) for text in x
    ]


@pytest.mark.parametrize("pattern", ["(a", "a)", "[a", "*", r"\pL", "(a|b)*a(a|b){40}"])
def test_patterns_that_are_refused(pattern):
    with pytest.raises(onnxc.CompileError, match="pattern"):
        compile_model(on_strings("RegexFullMatch", pattern=pattern))


def test_normalizer_beyond_ascii():
    model = on_strings("StringNormalizer", case_change_action="UPPER", stopwords=["ÉTÉ"])
    (y,) = compile_model(model).run({"x": strings("été", "Привет", "οδος", "kış€😀ạ")})
    assert list(y) == ["ПРИВЕТ", "ΟΔΟΣ", "KıŞ€😀Ạ"]


def test_casts():
    model = parse("""(float[N] x, int64[N] i, string[N] s, string[N] w)
            => (string[N] a, string[N] b, float[N] c, int64[N] d) {
        a = Cast<to=8>(x)
        b = Cast<to=8>(i)
        c = Cast<to=1>(s)
        d = Cast<to=7>(w) }""")
    inputs = {
        "x": np.array([0, -1.5, 0.1, 1e8, 1.25e-7, np.nan, -np.inf, 1000, 0.001], np.float32),
        "i": np.array([0, -1, 10, 2**63 - 1, -(2**63), 7, 100, -90, 5]),
        "s": strings("0", "-1.5", ".25", "1e8", "3.14E-7", "NaN", "-INF", "+inf", "1" * 30),
        "w": strings("0", "-1", "+10", str(2**63 - 1), "007", " 7", "100.5", "-90", "5"),
    }
    compiled = check(model, inputs)
    with pytest.raises(onnxc.RunError):
        compiled.run({**inputs, "s": strings(*["word"] * 9)})


def test_tokenizer():
    graph = Graph()
    x = graph.input(["N", 2], object, "x")
    for attributes in [
        {"separators": [" ", "[.]", "\\?", ",+", "é"]},
        {"separators": [" ", "^a"], "mincharnum": 2, "mark": 1},
        {"separators": ["\\b"]},
        {"separators": [""], "mark": 1},
        {"tokenexp": "."},
        {"tokenexp": "[a-zé]+", "mincharnum": 3},
    ]:
        attributes = {"mark": 0, "mincharnum": 1, "pad_value": "<pad>", **attributes}
        graph.output(graph.Tokenizer(x, domain="com.microsoft", **attributes))
    texts = strings(["aab ab,,c. Why?", ""], [" déjà  éé vu\n", "a"])
    check(graph.model(), {"x": texts}, {"x": strings([" ", ""])})


def test_counting_words():
    graph = Graph()
    attributes = {"mark": 0, "mincharnum": 1, "pad_value": "#", "tokenexp": "[a-z]+"}
    tokens = graph.Tokenizer(graph.input(["N"], object, "x"), domain="com.microsoft", **attributes)
    counts = graph.TfIdfVectorizer(
        tokens,
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=1,
        pool_strings=["a", "cat", "the", "a", "cat", "the", "the"],
        ngram_counts=[0, 3],
        ngram_indexes=[4, 1, 0, 3, 2],
        weights=[0.5, 1.0, 2.0, 3.0, 4.0],
    )
    graph.output(tokens, counts)
    check(graph.model(), {"x": strings("a fat cat, the the a cat", "", "the end; the")})


@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 3, 0), (2, 4, 2), (3, 3, 40)])
def test_counting_many_ngrams(shortest, longest, skips):
    rng = np.random.default_rng(0)
    items = np.int64([0, 1, -1, 7, 2**40, -(2**63), 2**63 - 1])
    grams = [np.unique(rng.choice(items[1:], (4**n, n)), axis=0) for n in range(1, 5)]
    graph = Graph()
    counts = graph.TfIdfVectorizer(
        graph.input(["N", "L"], np.int64, "x"),
        mode="TF",
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=skips,
        pool_int64s=np.concatenate(grams, axis=None).tolist(),
        ngram_counts=np.cumsum([0] + [each.size for each in grams[:-1]]).tolist(),
        ngram_indexes=rng.permutation(sum(map(len, grams))).tolist(),
    )
    graph.output(counts)
    feeds = [{"x": rng.choice(items, shape)} for shape in [(9, 31), (1, 1), (2, 3)]]
    check(graph.model(), *feeds, threads=(1, 3))


def test_strings_with_one_hash_are_told_apart():
    """The Thue-Morse word of 1,024 letters and its opposite collide in any polynomial hash."""
    word = "".join("ab"[i.bit_count() % 2] for i in range(1024))
    opposite = word.translate(str.maketrans("ab", "ba"))
    graph = Graph()
    x = graph.input(["N"], object, "x")
    for keys in [word], [word, opposite, ""]:
        labels = {"keys_strings": keys, "values_int64s": range(len(keys))}
        graph.output(graph.LabelEncoder(x, domain="ai.onnx.ml", **labels))
    check(graph.model(), {"x": strings(opposite, "", word, "a")})
