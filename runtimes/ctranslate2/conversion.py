"""Converts a Hugging Face model for CTranslate2, once."""

from pathlib import Path
from typing import Any

import ctranslate2
from ctranslate2.converters import TransformersConverter

from crossvet.engine.checkpoints import check_loaded, transformers_warnings
from crossvet.engine.conversion import convert_once
from crossvet.engine.hub import ModelFiles, loading
from crossvet.engine.registry import require
from crossvet.errors import log


class _Converter(TransformersConverter):  # type: ignore[misc]
    in_float32 = False
    name = ""

    def load_model(self, model_class: Any, model_name_or_path: str, **kwargs: Any) -> Any:
        # The converter rounds weights to the type in config.json, which may be narrower than the file's.
        if self.in_float32:
            kwargs["dtype"] = "float32"
        model, report = super().load_model(
            model_class, model_name_or_path, **kwargs, output_loading_info=True
        )
        check_loaded(self.name, report)
        return model


def converted(files: ModelFiles, in_float32: bool, trust_remote_code: bool) -> Path:
    """The folder to load: the model's own if it is already in CTranslate2's format."""
    if any(files.folder.glob("*vocabulary.*")):
        files.fetch("model.bin")
        return files.folder

    def convert(destination: Path) -> None:
        require("ctranslate2", "torch")
        log.info("Converting %s for CTranslate2. This happens once.", files.name)
        # Given a hub name, the converter would read the main branch's config whatever the revision.
        converter = _Converter(str(files.with_weights()), trust_remote_code=trust_remote_code)
        converter.in_float32, converter.name = in_float32, files.name
        next_step = "Check that CTranslate2 knows its architecture, or use --runtime transformers."
        with loading(files.name, next_step), transformers_warnings():
            converter.convert(str(destination))

    return convert_once(
        "ctranslate2", files, [ctranslate2.__version__, in_float32, "weights checked"], convert
    )
