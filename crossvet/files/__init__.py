"""Users' files: finding them, parsing them with errors that name the place, and replacing them whole."""

from crossvet.files.json_text import digest, invalid, parse_json, refuse_half_characters, validating
from crossvet.files.output import (
    FileKind,
    make_room_for,
    remove_scratch_files,
    replacing,
    write_lines,
    writing,
)
from crossvet.files.paths import StrPath, bundled_folder, cache_folder, find_file, listed_paths, plain_name
from crossvet.files.text import read_lines, read_text, reading
from crossvet.files.yaml_text import read_yaml

__all__ = [
    "FileKind", "StrPath", "bundled_folder", "cache_folder", "digest", "find_file", "invalid",
    "listed_paths", "make_room_for", "parse_json", "plain_name", "read_lines", "read_text", "read_yaml",
    "reading", "refuse_half_characters", "remove_scratch_files", "replacing", "validating", "write_lines",
    "writing",
]  # fmt: skip
