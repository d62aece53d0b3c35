import json
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet.languages.calling import SandboxedFunction
from crossvet.languages.language import Function
from crossvet.languages.values import decode, encode
from crossvet.questions.function_checks.check import Check
from crossvet.questions.function_checks.checker import Checker, points


@pytest.mark.parametrize(
    ("expected", "got", "weight", "earned"),
    [
        (3, 3.0, 2, 2),
        ("3", 3, 2, 0),
        (None, None, 1, 1),
        ([], [], 1, 1),
        ([], [1], 1, 0),
        ([1, 2], "12", 4, 0),
        ([1, [2]], (1, (2,)), 4, 4),
        ([1, 2, 3, 4], [1, 2, 0, 4], 4, 3),
        ([1, 2, 3, 4], [1, 2, 0, 4], 1, 0),
        ([0, 1, 1, 2], [1, 1, 2], 4, 3),
        ([1, 1, 2], [0, 1, 1, 2], 4, 3),
        (list(range(49)), [0], 49, 1),
        ({"a": 1, "b": 2}, {"a": 1, "c": 2}, 4, 2),
        ({"a": 1}, {"a": 1, "c": 2}, 4, 4),
        ({"a": None}, {}, 1, 0),
        ({}, {"a": 1}, 1, 0),
        ({1: "a"}, {"1": "a"}, 1, 1),
    ],
)
def test_partial_credit(expected, got, weight, earned):
    assert (
        points(Check.model_validate({"assert": "f.call()", "eq": expected, "weight": weight}), got) == earned
    )


def test_eq_any_is_all_or_nothing():
    check = Check.model_validate({"assert": "f.call()", "eq-any": [[1, 2], "x"], "weight": 4})
    assert [points(check, got) for got in ([1, 2], "x", [1, 3])] == [4, 4, 0]


@pytest.mark.parametrize(
    ("expected", "tolerance", "right", "wrong"),
    [
        (3.3, None, [1.1 + 2.2, 3.3 + 3e-9], [3.3 + 4e-9, "3.3", None, [3.3], nan, inf, 10**400]),
        (-1e-20, None, [-1.0000000001e-20], [0, 1e-20]),
        (1e18, None, [10**18 + 1], [10**18 + 10**10]),
        (0.0, None, [0, -0.0], [0.1 + 0.2 - 0.3]),
        (0.0, "1e-9", [0.1 + 0.2 - 0.3], [2e-9]),
        (3.3, 0, [3.3], [1.1 + 2.2]),
        (1e6, 1e-6, [1e6 + 1e-7], [1e6 + 1e-4]),
        (1.0, 0.1, [0.9, 1.1], [0.89, 1.11]),
        (2.5, 0.5, [2, 3], [4]),
        (3, None, [3.0], [3.0000000000000004]),
        (10**18, None, [1e18], [10**18 + 1]),
        (3, 1, [3.5], [4]),
        (10**400, 1, [10**400], [10**400 + 1, 1e308, inf, nan]),
        (True, 0.5, [1.0], [0.9]),
        (0.9, 0.5, [1], [True]),
        (inf, 1e308, [inf], [-inf, 1e308, nan]),
        (nan, None, [float("nan")], [0, None, "nan", inf]),
        ([[0.3, nan], 1], None, [[(0.1 + 0.2, float("nan")), 1]], [[[0.3], 1], [[0.3, nan], 1 + 1e-12]]),
        ({"a": {1: 0.5}}, 0.1, [{"a": {"1": 0.55}}], [{"a": {"1": 0.5, "2": 0}}, {"a": {}}]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_floats_need_only_be_close(expected, tolerance, right, wrong):
    for expectation in ({"eq": expected}, {"eq-any": ["other", expected]}):
        check = Check.model_validate({"assert": "f.call()", "tolerance": tolerance, **expectation})
        assert [points(check, got) for got in right + wrong] == [1] * len(right) + [0] * len(wrong)


def test_close_floats_earn_partial_credit_in_a_shifted_list():
    def earned(expected, got):
        return points(Check.model_validate({"assert": "f.call()", "eq": expected, "weight": 3}), got)

    assert earned([9, 0.3, 3.3], [0.1 + 0.2, 1.1 + 2.2]) == earned([0.3, 3.3], [9, 0.1 + 0.2, 1.1 + 2.2]) == 2


@pytest.mark.parametrize(
    ("language", "answer"),
    [
        ("python", "def twice(n): return {'a': [float('nan'), n + 2.2]}"),
        ("javascript", "const twice = (n) => ({a: [NaN, n + 2.2]})"),
    ],
)
def test_nan_and_close_floats_pass_in_each_language(grade, language, answer):
    checks = {"f.call(1.1)": {"a": [nan, 3.3]}, "f.call(1)['a'][0]": nan}
    assert grade(language, answer, checks=checks)["status"] == "PASS"


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()


@given(
    st.recursive(
        SCALARS,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(SCALARS, inner) | st.sets(SCALARS),
        max_leaves=10,
    )
)
def test_values_cross_the_wall_unchanged(value):
    assert decode(json.loads(json.dumps(encode(value), allow_nan=False))) == value


TAGS = st.sampled_from(
    [
        "undefined",
        "iterator",
        "bigint",
        "map",
        "int",
        "float",
        "complex",
        "bytes",
        "dict",
        "tuple",
        "set",
        "opaque",
        "other",
    ]
)


@given(
    st.recursive(
        st.none() | st.integers() | st.text("1fz"),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TAGS, inner, max_size=1),
    )
)
def test_a_forged_value_is_plain_data_or_refused(data):
    try:
        value = decode(data)
    except ValueError:
        return
    assert type(value).__module__ in ("builtins", "crossvet.languages.values")


@given(
    st.sampled_from(["value", "other"]),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text("1fz\ud800"),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TAGS, inner, max_size=2),
        max_leaves=8,
    ),
)
def test_a_forged_reply_earns_nothing_and_fits_in_a_row(key, data):
    function = SandboxedFunction(None, None, "", Function("f", ()), 1)
    function.allow, function.ask = lambda: None, lambda _: {key: data}
    check = Check.model_validate({"assert": "f.call()", "eq": "right"})
    outcome = Checker(function).run(check)
    assert (outcome.points, outcome.cause in ("wrong_result", "exception")) == (0, True)
    assert json.dumps(outcome.got, allow_nan=False, ensure_ascii=False).encode()
