from crossvet.engine.batching import in_batches
from crossvet.engine.protocol import Completion, Request


class Idle:
    def restart(self):
        pass


def batch_sizes(lengths, fits, **options):
    """Of each batch that was tried, with whether it fitted."""
    tried = []

    def run(batch):
        tried.append((len(batch), fits(batch, len(tried))))
        if not tried[-1][1]:
            raise RuntimeError("CUDA out of memory")
        yield from map(Completion, batch)

    requests = [Request("", (1,) * length, 1, 0, Idle()) for length in lengths]
    assert [each.error for each in in_batches(requests, 32, run, **options)] == [None] * len(lengths)
    return tried


def test_a_batch_grows_back_once_the_long_prompts_are_done():
    tried = batch_sizes([100] * 4 + [1] * 200, lambda batch, _: len(batch) * len(batch[0].token_ids) <= 400)
    assert [size for size, _ in tried[:8]] == [32, 16, 8, 4, 8, 16, 32, 32]


def test_a_run_that_refills_gets_every_prompt_except_while_the_batch_is_halved():
    tried = batch_sizes([1] * 100, lambda _, turn: turn > 1, refills=True)
    assert [size for size, _ in tried] == [100, 16, 8, 16, 76]


def test_a_device_that_stays_small_is_seldom_tried_again():
    tried = batch_sizes([1] * 2000, lambda batch, _: len(batch) <= 8)
    assert len([size for size, fitted in tried if not fitted]) <= 10
