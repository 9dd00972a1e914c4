"""`wgsl:FILE`: the user's shader."""

from pathlib import Path

from gscheck.backends.per_operator.wgsl_backend import ShaderBackend
from gscheck.backends.per_operator.wgsl_source import Shader
from gscheck.backends.protocol import Backend, fingerprint, read_user_file
from gscheck.model.backend import Options


def start(argument: str, options: Options) -> Backend:
    raw = read_user_file(Path(argument))
    shader = Shader(raw.decode("utf-8-sig", errors="replace"), argument)
    return ShaderBackend(shader, Path(argument).name, fingerprint(raw), options)
