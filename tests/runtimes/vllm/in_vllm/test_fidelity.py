import pytest

import crossvet
from crossvet.conformance import make_model
from helpers import read, write
from in_process import InProcess
from reading import answered, direct_mean_kl, nudged


def test_fidelity_and_replay_agree_with_a_direct_computation(tmp_path, monkeypatch):
    monkeypatch.setattr("crossvet.plans.fidelity.ModelProcess", InProcess)
    model = make_model(tmp_path / "model")
    off, answers = nudged(model, tmp_path / "off"), answered("answers", model, "vllm", 4, min_new_tokens=9)
    rows = read(answers)
    room = 1024 - rows[0]["prompt_tokens"]
    filled = rows[0] | {"token_ids": ([50, 60] * 512)[:room]}
    plan = {"models": [str(model), str(off)], "runtime": "vllm", "reference_runtime": "vllm"}
    result = crossvet.fidelity(plan, answers=write(tmp_path / "long.ndjson", [*rows, filled]), top_tokens=8)
    same, other = result.candidates
    assert result.tokens == sum(len(row["token_ids"]) for row in rows) + room
    assert (same.kl < 1e-6, same.same_top, same.path) == (True, 1, "prefill")
    assert same.size == pytest.approx((model / "model.safetensors").stat().st_size, rel=0.01)
    assert other.kl == pytest.approx(direct_mean_kl(model, off, [*rows, filled], 8), rel=0.01)

    flipped = [row | {"token_ids": [*row["token_ids"][:3], 0], "answer": "x"} for row in rows[:1]]
    a, b = write(tmp_path / "a.ndjson", rows[:1]), write(tmp_path / "b.ndjson", flipped)
    (replay,) = crossvet.diff(a, b, replay=True, runtime="vllm").replays.values()
    assert (replay.finding.verdict, replay.finding.side, replay.a) == ("engine", "b", replay.likeliest[0])
