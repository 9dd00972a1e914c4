"""Which backends work on this machine. Each is really started, in a worker."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from gscheck.backends.registry import all_kinds, parse_backend
from gscheck.errors import BackendUnavailableError
from gscheck.execute.worker import DEFAULT_TIMEOUT, Worker
from gscheck.model.backend import BackendSpec, Info

Probe = tuple[BackendSpec, Info | BackendUnavailableError]


def candidates() -> list[BackendSpec]:
    """Every backend that needs no file or command from the user."""
    texts = [
        text for name, kind in all_kinds().items() if not kind.argument_required for text in (name, *kind.examples)
    ]
    return [parse_backend(text) for text in texts]


def probe(specs: Sequence[BackendSpec]) -> Iterator[Probe]:
    def start(spec: BackendSpec) -> Probe:
        worker = Worker(spec, DEFAULT_TIMEOUT)
        try:
            return spec, worker.info
        except BackendUnavailableError as error:
            return spec, error
        finally:
            worker.close()

    with ThreadPoolExecutor(4) as pool:
        yield from pool.map(start, specs)
