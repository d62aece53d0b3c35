from contextlib import contextmanager

import pytest
from crossvet_runtimes.llamacpp.server import Executable, OwnServer

from crossvet import InputError
from helpers import REAL_MODEL, unavailable

# A server with opinions of its own, none of which may leak in.
OPINIONS = [
    "--temp",
    "1.9",
    "--top-k",
    "3",
    "--repeat-penalty",
    "1.7",
    "--presence-penalty",
    "1",
    "--typical",
    "0.3",
]
FLOAT32 = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]


@pytest.fixture(scope="session", autouse=True)
def executable():
    try:
        return Executable.find(None)
    except InputError as error:
        return unavailable(str(error))


@pytest.fixture(scope="session")
def serve(executable):
    @contextmanager
    def serve(gguf, *arguments):
        server = OwnServer(executable, ["-m", str(gguf), *FLOAT32, *OPINIONS, *arguments], 4, 1024)
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("OPENAI_API_KEY", server.key)
                patch.setenv("LLAMA_API_KEY", server.key)
                yield str(server.url)
        finally:
            server.stop()

    return serve


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    from crossvet.conformance import make_model
    from gguf_writer import write_gguf

    folder = tmp_path_factory.mktemp("gguf")
    return write_gguf(make_model(folder / "model"), folder / "tiny-F32.gguf")


@pytest.fixture(scope="session")
def real_gguf(tmp_path_factory):
    from gguf_writer import write_gguf

    path = write_gguf(REAL_MODEL, tmp_path_factory.mktemp("gguf") / "smol.gguf")
    yield path
    path.unlink()
