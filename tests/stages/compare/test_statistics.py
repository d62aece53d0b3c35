from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet.stages.compare import statistics


def p_of(differences):
    return statistics.sign_flip_p([Fraction(each) for each in differences])


@given(st.lists(st.fractions(-9, 9, max_denominator=3), min_size=1, max_size=8))
def test_p_is_the_share_of_all_sign_patterns(differences):
    totals = [
        sum(map(Fraction.__mul__, differences, signs)) for signs in product((1, -1), repeat=len(differences))
    ]
    expected = sum(abs(total) >= abs(sum(differences)) for total in totals) / len(totals)
    assert p_of(differences) == pytest.approx(expected)


def test_p_is_drawn_from_a_seed_where_points_are_not_whole():
    whole = [3, -1, 4, 1, -5, 9, 2, 6, -2]
    blurred = [each * 0.1 * (1 + 1e-13 * number) for number, each in enumerate(whole)]
    assert p_of(blurred) == p_of(blurred[::-1]) == pytest.approx(p_of(whole), abs=0.005)


def test_whole_questions_get_about_wilsons_interval():
    points = np.array([1.0] * 140 + [0.0] * 24)
    assert statistics.score_interval(points, np.ones(164)) == pytest.approx((0.7915, 0.8996), abs=1e-3)


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=30))
def test_the_interval_agrees_with_the_test(differences):
    p, totals = p_of(differences), np.full(len(differences), 6.0)
    low, high = statistics.difference_interval(np.array(differences, dtype=float), totals, p)
    assert -1 <= low <= sum(differences) / totals.sum() <= high <= 1
    assert (low > 0 or high < 0) == (p < 0.05)


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.5], 4) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def two_runs(generator, questions, mean, loss, is_whole):
    """Questions differ in difficulty, and an answer's checks pass or fail together."""
    chances = generator.beta(mean, 1 - mean, questions)
    totals = np.ones(questions) if is_whole else 2.0 * generator.integers(3, 12, questions)
    tries = 1 if is_whole else 2
    a, b = (generator.binomial(tries, chances * share) * totals / tries for share in (1, 1 - loss))
    return a, b, totals


@pytest.mark.parametrize("questions", [14, 164])
@pytest.mark.parametrize("is_whole", [True, False])
@pytest.mark.parametrize("loss", [0, 0.15])
@pytest.mark.slow
def test_verdicts_and_intervals_are_as_often_right_as_they_claim(questions, is_whole, loss):
    generator, outcomes = np.random.default_rng(5), []
    for mean in np.linspace(0.1, 0.95, 1500):
        a, b, totals = two_runs(generator, questions, mean, loss, is_whole)
        p = p_of(b - a)
        low, high = statistics.score_interval(a, totals)
        least, most = statistics.difference_interval(b - a, totals, p)
        outcomes.append((p < 0.05, low <= mean <= high, least <= -mean * loss <= most))
    verdicts, scores_covered, differences_covered = np.mean(outcomes, axis=0)
    assert loss or verdicts <= 0.055
    assert 0.935 <= scores_covered <= 0.98
    assert differences_covered >= 0.94


@pytest.mark.parametrize("questions", [14, 164])
def test_the_difference_that_could_be_shown_mostly_is(questions):
    generator = np.random.default_rng(6)
    equal = (two_runs(generator, questions, 0.8, 0, is_whole=False) for _ in range(100))
    reach = np.mean([statistics.detectable(b - a, totals, 1) for a, b, totals in equal])
    unequal = (two_runs(generator, questions, 0.8, reach / 0.8, is_whole=False) for _ in range(400))
    assert 0.7 <= np.mean([p_of(b - a) < 0.05 for a, b, _ in unequal]) <= 0.97
