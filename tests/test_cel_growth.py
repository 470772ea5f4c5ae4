import pytest

from moorage.model.cel import CannotEvaluate, CelError, compile_cel

pytest.importorskip("cel_expr_python")

TEXT = "'" + "a" * 100 + "'"


def value_of(text, **data):
    return compile_cel(text, tuple(data)).evaluate(data)


@pytest.mark.parametrize(
    "text",
    [
        TEXT + f".replace('a', {TEXT})" * 8 + " != ''",
        TEXT + f".replace('', {TEXT}, 1000000000)" * 8 + " != '' || true",
        TEXT + f".split('').join({TEXT})" * 8 + " != ''",
        f"[{TEXT}]" + ".map(x, x + x + x + x + x + x + x + x)" * 10 + ".size() > 0",
        f"[b{TEXT}]" + ".map(x, (x) + (x) + (x) + (x))" * 12 + ".size() > 0",
        f"[{TEXT}]" + ".map(x, [x, x, x, x, x, x, x, x])" * 10,
        f"[{TEXT}]" + ".map(x, {1: x, 2: x, 3: x, 4: x, 5: x, 6: x})" * 10,
        f"[{TEXT}]" + ".transformList(i, x, x + x + x + x + x + x + x + x)" * 10,
        f"[{TEXT}]" + f".map(x, '{'%s' * 8}'.format([x, x, x, x, x, x, x, x]))" * 10,
        f"cel.bind(x, {TEXT}, " + ("cel.bind(x, " + " + ".join("x" * 10) + ", ") * 8 + "x != ''" + ")" * 9,
        "lists.range(5000).all(i, lists.range(900000).size() > 0)",
    ],
    ids=range(11),
)
def test_an_expression_that_builds_too_much_cannot_be_evaluated(text):
    with pytest.raises(CannotEvaluate, match="builds more than 10,000,000"):
        value_of(text)
    assert value_of("'a'.replace('a', 'b')") == "b"


def test_a_result_that_is_too_large_is_not_handed_on():
    with pytest.raises(CannotEvaluate, match="builds more than"):
        value_of("last + last", last="a" * 6_000_000)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("'abc'.replace('', '-', 2) + 'é'.replace('', 'x') + 'aa'.replace('a', 'b', -4)", "-a-bcxéxbb"),
        ("['a', 'b'].join() + ['a', 'b'].join('-') + [].join('-')", "aba-b"),
        ("lists.range(1 + 2).map(x, -x + 1)", [1, 0, -1]),
        ("[1u].map(x, [x + 1u])[0][0] == 2u", True),
        ("[1, 2].map(it, it > 1 ? it + 1 : [it][0] + it)", [2, 3]),
        ("[{'a': 1}].map(x, [?x.?a, ?x.?b] + [x.?b.orValue(2) + 1])", [[1, 3]]),
        ("[{'a': 1}].map(x, [x.?a][0].hasValue())", [True]),
        ("[{'a': 1}].all(x, has([x][0].a) && x in [x, null])", True),
        ("['n'].map(x, Object.spec{name: x + 's', ?b: optional.none()})", [{"name": "ns"}]),
        ("[1].map(x, [optional.of(x), optional.of(x)]).map(x, [x, x]).size()", 1),
        ("[b'\\xff'].map(x, x + x)[0].size()", 2),
        ("[1].map(x, " + "Object.x{b: [" * 7 + "x" + "]}" * 7 + ").size()", 1),
        ("lists.range(9000).all(x, x + 1 > x)", True),
        ("[1].all(a, [a].all(b, [b].all(c, [c].all(d, [[[d + 1]]][0][0][0] == 2))))", True),
    ],
)
def test_the_bound_changes_no_value(text, value):
    assert value_of(text) == value


def test_the_bound_hides_no_error():
    with pytest.raises(CelError, match="no such key: b"):
        value_of("[{'a': 1}].map(x, x.b + 1)")
