"""`webgpu`: gscheck's own WGSL kernel."""

from importlib import resources

import gscheck
from gscheck.backends import per_operator
from gscheck.backends.per_operator.wgsl_backend import ShaderBackend
from gscheck.backends.per_operator.wgsl_source import Shader
from gscheck.backends.protocol import Backend
from gscheck.model.backend import Options


def start(argument: str, options: Options) -> Backend:
    text = (resources.files(per_operator) / per_operator.BUILT_IN_SHADER).read_text()
    shader = Shader(text, per_operator.BUILT_IN_SHADER)
    return ShaderBackend(shader, "gscheck's WGSL kernel", gscheck.__version__, options)
