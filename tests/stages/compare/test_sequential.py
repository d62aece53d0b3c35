import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet.plans.sequential.deciding import next_round
from crossvet.stages.compare.sequential import MAX_QUESTIONS, SequentialTest

TEST = SequentialTest(0.05)


def draws(generator, flips, change, count=MAX_QUESTIONS):
    return generator.choice([-1.0, 0, 1], count, p=[(flips - change) / 2, 1 - flips, (flips + change) / 2])


def in_rounds(differences, test=TEST):
    """The verdict and the questions asked, as `run --until-decided` comes to them."""
    asked = 0
    while (verdict := test.verdict(differences[:asked])) == "unclear" and asked < len(differences):
        asked = min(asked + next_round(test, [differences[:asked]], asked), len(differences))
    return verdict, asked


def simulated(flips, change, runs=400, test=TEST):
    generator = np.random.default_rng(0)
    verdicts, counts = zip(
        *(in_rounds(draws(generator, flips, change), test) for _ in range(runs)), strict=True
    )
    return {verdict: verdicts.count(verdict) / runs for verdict in set(verdicts)}, np.median(counts)


@pytest.mark.parametrize(
    ("flips", "change", "right", "most_questions"),
    [
        (0, 0, "equivalent", 104),
        (0.02, 0, "equivalent", 162),
        (0.15, 0, "equivalent", 1107),
        (0.15, -0.05, "worse", 640),
        (0.15, -0.1, "worse", 130),
        (0.3, -0.2, "worse", 68),
        (0.3, 0.2, "better", 68),
    ],
)
def test_verdicts_are_right_and_come_soon(flips, change, right, most_questions):
    shares, median = simulated(flips, change)
    assert shares[right] >= 0.95
    assert median <= most_questions


@pytest.mark.parametrize("flips", [0.05, 0.08, 0.5])
def test_a_loss_as_large_as_the_margin_is_seldom_equivalent(flips):
    assert simulated(flips, -0.05, 300)[0].get("equivalent", 0) <= 0.05


def test_several_candidates_share_the_chance_of_a_false_verdict():
    generator, test = np.random.default_rng(0), SequentialTest(0.001, candidates=8)
    false = [
        any(test.verdict(draws(generator, 0.5, 0, 600)) != "unclear" for _ in range(8)) for _ in range(600)
    ]
    assert np.mean(false) <= 0.05


def test_the_interval_holds_the_true_change_wherever_a_run_stops():
    generator, missed = np.random.default_rng(0), 0
    for _ in range(200):
        differences = draws(generator, 0.3, -0.1)
        low, high = TEST.interval(differences[: in_rounds(differences)[1]])
        missed += not low <= -0.1 <= high
    assert missed <= 10


@pytest.mark.parametrize(
    ("lost", "same", "gained"), [(0, 30, 0), (1, 98, 1), (3, 34, 3), (4, 34, 2), (5, 14, 1)]
)
def test_the_estimate_is_near_what_a_run_takes(lost, same, gained):
    seen = np.repeat([-1.0, 0, 1], [lost, same, gained])
    assert 0.7 < TEST.questions_needed(seen) / simulated(np.abs(seen).mean(), seen.mean(), 100)[1] < 1.4


@given(
    st.lists(
        st.tuples(st.sampled_from([-1, -0.5, 0, 0, 0, 0.25, 1]), st.integers(1, 80)), min_size=1, max_size=6
    ),
    st.sampled_from([0.01, 0.05, 0.3, 0.99]),
)
def test_the_verdict_the_interval_and_p_agree(stretches, margin):
    differences = np.repeat(*zip(*stretches, strict=True)).astype(float)
    test = SequentialTest(margin)
    verdict, (low, high) = test.verdict(differences), test.interval(differences)
    assert -1 <= low <= differences.mean() <= high <= 1
    is_within = -margin <= low and high <= margin
    assert verdict == (
        "equivalent" if is_within else "better" if low >= 0 else "worse" if high <= 0 else "unclear"
    )
    assert verdict not in ("better", "worse") or test.p(differences) <= 0.05
    assert test.interval(-differences) == (-high, -low)
    assert test.questions_needed(differences) > len(differences)
