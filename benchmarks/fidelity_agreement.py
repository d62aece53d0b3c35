"""crossvet's KL against `llama-perplexity --kl-divergence`, on the same GGUF files and the same tokens."""

import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import transformers
from crossvet_runtimes.llamacpp.quantize import quantised
from crossvet_runtimes.llamacpp.server import Executable

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))

import crossvet
from gguf_writer import write_gguf

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWERS = Path(__file__).parents[1] / "results/examples/eval_transformers-fp32.ndjson"
QUANTS = ("Q8_0", "Q4_K_M")
CHUNK = 512


def main(folder):
    server, tokenizer = Executable.find(None), transformers.AutoTokenizer.from_pretrained(MODEL)
    gguf, stored = write_gguf(MODEL, folder / "smol.gguf"), folder / "logits"
    text = "\n\n".join(json.loads(line)["answer"] for line in ANSWERS.read_text().splitlines()[:20])
    (folder / "text").write_text(text)

    def perplexity(model, *arguments):
        program = Path(server.path).with_name("llama-perplexity")
        common = ["-f", folder / "text", "--no-escape", "-c", str(CHUNK), "--kl-divergence-base", stored]
        float32 = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]
        command = [program, "-m", model, *common, *float32, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    perplexity(gguf)
    # It scores the tokens after the middle one of each whole chunk.
    ids, middle = tokenizer.encode(text), CHUNK // 2 + 1
    chunks = [ids[start : start + CHUNK] for start in range(0, len(ids) - CHUNK + 1, CHUNK)]
    assert all(tokenizer.encode(tokenizer.decode(chunk[:middle])) == chunk[:middle] for chunk in chunks)
    rows = (
        {"name": str(n), "language": "python", "prompt": tokenizer.decode(chunk[:middle])}
        | {"answer": tokenizer.decode(chunk[middle:]), "token_ids": chunk[middle:]}
        for n, chunk in enumerate(chunks)
    )
    (folder / "chunks.ndjson").write_text("".join(json.dumps(row) + "\n" for row in rows))
    plan = {"model": str(gguf), "runtime": "llamacpp", "precisions": QUANTS, "reference": MODEL}
    ours = crossvet.fidelity(plan, answers=folder / "chunks.ndjson")
    print(f"{ours.tokens} tokens. llama-perplexity stores {stored.stat().st_size // ours.tokens} bytes each.")
    for quant, own in zip(QUANTS, ours.candidates, strict=True):
        print(f"{quant}: crossvet has a KL of {own.kl:.5f}, and {own.same_top:.1%} same top")
        # Batches of 8 tokens take the kernels that decoding takes.
        for batch in ("512", "8"):
            printed = perplexity(quantised(gguf, quant, server), "--kl-divergence", "-ub", batch)
            kl, same = (
                re.search(rf"{name}:\s*([\d.]+)", printed)[1] for name in (r"Mean\s+KLD", "Same top p")
            )
            print(f"  llama-perplexity -ub {batch}: {kl} and {same}%. Ratio: {own.kl / float(kl):.3f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
