"""`webgpu`: gscheck's own WGSL kernel."""

from importlib import resources

import gscheck
from gscheck.backends import kernels
from gscheck.backends.kernels.wgsl_backend import ShaderBackend
from gscheck.backends.kernels.wgsl_source import Shader
from gscheck.backends.protocol import Backend
from gscheck.model.backend import Options


def start(argument: str, options: Options) -> Backend:
    shader = Shader((resources.files(kernels) / kernels.SHADER).read_text(), kernels.SHADER)
    return ShaderBackend(shader, "gscheck's WGSL kernel", gscheck.__version__, options)
