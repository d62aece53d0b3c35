import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet import load_params
from crossvet.decoding.logits import log_softmax
from crossvet.predictions.buckets import Distribution, kl_divergence, likeliest
from crossvet.predictions.intervals import Mean, student_quantile
from crossvet.predictions.next_token import FURTHEST, NextToken
from crossvet.predictions.precisions import NOISE, noise_of
from crossvet.predictions.reader import Slice
from reading import direct_kl

seeds = st.integers(0, 2**32)


def logits(seed, width, spread=3):
    return (spread * np.random.default_rng(seed).standard_normal((3, width))).astype(np.float32)


def buckets(scores, ids, are_logits=True):
    return Distribution(Slice(0, (), scores, are_logits, False), ids).buckets


@given(seeds, st.sampled_from([2, 64, 1024, 1025, 5000]), st.sampled_from([1, 64, 255, 300, 6000]))
def test_the_likeliest_tokens_are_those_of_a_full_sort(seed, width, count):
    scores = logits(seed, width)
    assert likeliest(scores, count).tolist() == np.argsort(-scores, kind="stable")[:, :count].tolist()


@given(seeds, st.integers(1, 60), st.sampled_from([1, 3, 12]))
def test_kl_over_buckets_is_the_direct_one_and_never_above_the_whole(seed, count, spread):
    ours = logits(seed, 50, spread)
    theirs, ids = ours + logits(seed + 1, 50, 0.3), likeliest(ours, count)
    found = kl_divergence(buckets(ours, ids).astype(np.float32), buckets(theirs, ids))
    exact = [log_softmax(each.astype(float)) for each in (ours, theirs)]
    assert found == pytest.approx(direct_kl(*exact, count), rel=1e-3, abs=1e-7)
    assert (found <= direct_kl(*exact, 50) + 1e-6).all()


@given(seeds, st.integers(1, 49))
def test_an_engine_that_lists_only_some_tokens_gives_a_lower_bound(seed, listed):
    ours = logits(seed, 50)
    theirs, ids = log_softmax(ours + logits(seed + 1, 50, 1)), likeliest(ours, 10)
    cut = np.where(theirs >= np.sort(theirs)[:, -listed, None], theirs, -np.inf)
    whole, coarse = (kl_divergence(buckets(ours, ids), buckets(each, ids, False)) for each in (theirs, cut))
    is_covered = np.isfinite(np.take_along_axis(cut, ids, 1)).all(axis=1)
    assert (coarse <= whole + 1e-4).all()
    assert coarse[is_covered] == pytest.approx(whole[is_covered], abs=1e-3)


def test_a_token_that_one_side_rules_out_or_lacks_has_a_finite_cost():
    ours = np.array([[0, 0, -np.inf, 0]], np.float32)
    ids = likeliest(ours, 4)
    for theirs in ([[0, -np.inf, 0, 0]], [[0, 0, 0]]):
        (kl,) = kl_divergence(buckets(ours, ids), buckets(np.array(theirs, np.float32), ids))
        assert 1 < kl < 100


@pytest.mark.parametrize(
    ("coverage", "freedom", "t"), [(0.95, 1, 12.706), (0.95, 4, 2.776), (0.95, 19, 2.093), (0.999, 31, 3.633)]
)
def test_students_quantiles_are_those_of_the_tables(coverage, freedom, t):
    assert student_quantile(coverage, freedom) == pytest.approx(t, abs=0.002)
    assert student_quantile(0.95, 10**6) == pytest.approx(1.96, abs=0.001)


def test_intervals_cover_the_truth_when_the_tokens_of_an_answer_move_together():
    chance, covered, shares_covered, as_if_independent = np.random.default_rng(0), 0, 0, 0
    true_share = 1 - np.exp(-3 / chance.gamma(4, 0.25, 10**6)).mean()
    for _ in range(400):
        levels = zip(chance.gamma(4, 0.25, 20), chance.integers(20, 250, 20), strict=True)
        answers = [chance.exponential(level, length) for level, length in levels]
        low, high = Mean.of(answers).interval()
        covered += low <= 1 <= high
        low, high = Mean.of([each < 3 for each in answers]).share_interval()
        shares_covered += low <= true_share <= high
        tokens = np.concatenate(answers)
        as_if_independent += abs(tokens.mean() - 1) <= 1.96 * tokens.std() / math.sqrt(len(tokens))
    assert 0.9 < covered / 400 < 0.98
    assert 0.9 < shares_covered / 400 < 0.98
    assert as_if_independent / 400 < 0.5


def test_perfect_agreement_on_few_tokens_is_not_certainty():
    low, high = Mean.of([np.ones(10)] * 5).share_interval()
    assert 0.8 < low < 0.95
    assert high == 1


FILTERS = st.fixed_dictionaries(
    {"temperature": st.sampled_from([0.3, 1, 2])},
    optional={"top_k": st.integers(2, 40), "top_p": st.floats(0.05, 1), "min_p": st.floats(0, 0.9)},
)


@given(seeds, FILTERS)
def test_a_token_has_a_shortfall_just_when_the_filters_remove_it(seed, keys):
    scores, params = logits(seed, 30)[0], load_params(keys)
    ranked = np.argsort(-scores)[: params.top_k or None]
    shares = np.exp(log_softmax(scores[ranked].astype(float) / params.temperature))
    is_kept = ((shares.cumsum() - shares < params.top_p) | (params.top_p == 1)) & (
        shares >= params.min_p * shares[0]
    )
    choice = NextToken(scores, params)
    assert {token for token in range(30) if not choice.shortfall(token)} == set(ranked[is_kept])
    assert choice.kept == is_kept.sum()


def test_a_token_that_just_misses_top_p_is_near_however_unlikely_it_is():
    scores = np.log(np.array([0.901, 0.06, 0.039, 1e-30], np.float32))
    scores[3] = -np.inf
    choice = NextToken(scores, load_params({"top_p": 0.9}))
    assert choice.shortfall(1) == pytest.approx(0.011, abs=0.001)
    assert choice.regret(1) == pytest.approx(2.71, abs=0.01)
    assert choice.shortfall(3) == choice.regret(3) == FURTHEST


@pytest.mark.parametrize(
    ("names", "like"),
    [
        ("fp32 F32 float32", "float32"),
        ("fp16 F16 float16", "float16"),
        ("bf16 BF16 bfloat16 Q8_0 int16_float32", "bfloat16"),
        ("int8 int8_float32 int8_float16 fp8_bfloat16 Q6_K", "int8"),
        ("nf4_float32 fp4_float16 awq_float16 gptq_float16 Q4_K_M Q5_0 IQ4_XS MXFP4_MOE", "int4"),
        ("Q2_K IQ3_XXS TQ1_0", "int3"),
    ],
)
def test_the_names_that_runs_record_have_an_allowance(names, like):
    assert set(map(noise_of, names.split())) == {NOISE[like]}
