"""An expression is shown only what it can see, and must come out as if it had been shown everything."""

import pytest

from moorage.model.cel import CelError, compile_cel
from moorage.model.cel.program import Sight

PORTS = [{"port": 80, "name": "http"}, {"port": 443}]
POD = {"labels": {"app": "web"}, "boxes": [{"name": "a", "image": "x", "ports": PORTS}, {"name": "b", "image": "y"}]}


def outcome(run, data):
    try:
        return run(data)
    except CelError as error:
        return str(error)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("pod.boxes.all(c, c.image != '')", True),
        ("pod.boxes.map(c, c.name + c['image'])", ["ax", "by"]),
        ("pod.boxes.map(c, has(c.ports), c.name)", ["a"]),
        ("pod.boxes.map(c, size(c))", [3, 2]),
        ("pod.boxes.map(c, 1)", [1, 1]),
        ("pod.boxes.filter(c, c.name == 'b')[0].image", "y"),
        ("pod.boxes.exists(c, c.name == 'b') && pod.boxes[0].image == 'x'", True),
        ("pod.boxes.exists(c, c.name == 'b') && pod.boxes.exists_one(c, c.image == 'x')", True),
        ("pod.boxes.exists(c, has(c.ports) && c.ports.exists(p, p.port == 443 && (c.name == 'a')))", True),
        ("pod.boxes.exists(c, c.?ports.orValue([]).exists(c, c.port == 443))", True),
        ("pod.boxes.exists(i, c, i == 1 && c.image == 'y')", True),
        ("pod.boxes.all(c, c.ports.all(p, p.port > 0))", "no such key: ports"),
        ("pod.labels.all(key, key == 'app')", True),
        ("pod.labels.exists(key, pod.labels[key] == 'web')", True),
    ],
)
def test_what_is_hidden_from_an_expression_changes_nothing(expression, expected):
    program = compile_cel(expression, ("pod",))
    assert outcome(program.evaluate, {"pod": POD}) == outcome(program.run, Sight({"pod": POD})) == expected


def test_a_loop_sees_only_the_fields_that_its_body_names():
    seen = compile_cel("pod.boxes.all(c, c.ports.all(p, p.port > 0))", ("pod",)).part_read({"pod": POD})
    assert seen == {"pod": {"boxes": [{"ports": [{"port": 80}, {"port": 443}]}, {}]}}


def test_programs_that_share_a_sight_have_each_their_own_bound_on_steps():
    sight = Sight({"numbers": [1] * 6000})
    assert all(compile_cel(f"numbers.all(n, n < {limit})", ("numbers",)).run(sight) for limit in (2, 3, 4))
