"""Which backends work on this machine. Each is really started, in a worker."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from gscheck.backends.protocol import Info
from gscheck.backends.registry import BackendSpec, all_kinds
from gscheck.errors import BackendUnavailableError
from gscheck.execute.worker import DEFAULT_TIMEOUT, Worker

Probe = tuple[BackendSpec, Info | BackendUnavailableError]


def candidates() -> list[BackendSpec]:
    """Every backend that needs no file or command from the user."""
    texts = [text for name, kind in all_kinds().items() if not kind.required for text in (name, *kind.examples)]
    return [BackendSpec(text, text) for text in texts]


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
