"""Converts a Hugging Face model for eole, once."""

import argparse
import io
import logging
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import eole
from safetensors import safe_open

from crossvet.engine.checkpoints import check_size
from crossvet.engine.conversion import convert_once
from crossvet.engine.hub import ModelFiles, loading
from crossvet.errors import InputError, log


def converted(files: ModelFiles) -> Path:
    def convert(destination: Path) -> None:
        from eole.bin.convert.convert_HF import LlamaHFConverter

        _check(files)
        check_size(files)
        log.info("Converting %s for eole. This happens once.", files.name)
        logging.root.addFilter(_is_news)
        parser = argparse.ArgumentParser()
        LlamaHFConverter.add_args(parser)
        arguments = parser.parse_args([f"--model_dir={files.with_weights()}", f"--output={destination}"])
        with (
            loading(files.name, "Check that its folder has its tokenizer, or use --runtime transformers."),
            redirect_stdout(io.StringIO()),  # it prints its progress
        ):
            LlamaHFConverter.run(arguments)
        _check_weights(files, destination)

    return convert_once("eole", files, [eole.__version__, "weights checked"], convert)


def _is_news(record: logging.LogRecord) -> bool:
    """It warns of every model that is not a git clone."""
    return "from model_dir git config" not in record.getMessage()


def _check_weights(files: ModelFiles, folder: Path) -> None:
    """The converter passes over weights that it does not find, and the model then writes nothing."""
    shards: list[Any] = [safe_open(shard, "pt") for shard in folder.glob("*.safetensors")]
    if not any(".transformer_layers." in name for shard in shards for name in shard.keys()):  # noqa: SIM118
        raise InputError(
            f"{files.name}: eole does not know the names of its weights. Use --runtime transformers."
        )


def _check(files: ModelFiles) -> None:
    from eole.bin.convert.HF_mappings import KEY_MAPS

    config = files.settings("config.json")
    architecture = (config.get("architectures") or ["model without a config.json"])[0]
    if architecture not in KEY_MAPS or config.get("is_encoder_decoder"):
        raise InputError(f"{files.name}: eole cannot run a {architecture}. Use --runtime transformers.")
    if architecture == "GPT2LMHeadModel":
        raise InputError(
            f"{files.name}: eole gives GPT-2 another activation than it was trained with. "
            "Use --runtime transformers."
        )
    # The converter would pass over it, and the model would answer wrongly.
    scaling = (config.get("rope_parameters") or {}).get("rope_type", "default")
    if scaling != "default" and not config.get("rope_scaling"):
        raise InputError(
            f"{files.name}: eole does not read {scaling} scaling from rope_parameters in config.json. "
            "Repeat it there as rope_scaling, or use --runtime transformers."
        )
