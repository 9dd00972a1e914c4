"""Find out which backends work on this machine, by starting each one in a worker."""

from concurrent.futures import ThreadPoolExecutor

from gscheck.backends.registry import all_kinds, parse_backend
from gscheck.execute.connection import StartError
from gscheck.execute.worker import Worker
from gscheck.model.backend import BackendSpec, Info

_PARALLEL_STARTS = 4


def probe(spec: BackendSpec) -> Info | StartError:
    worker = Worker(spec)
    try:
        return worker.backend.info
    except StartError as error:
        return error
    finally:
        worker.close()


def probe_all() -> dict[str, Info | StartError]:
    """Probe every backend that needs no file or command from the user. The keys are as `-b` takes them."""
    names = []
    for name, kind in all_kinds().items():
        if not kind.argument_required:
            names += [name, *kind.examples]
    with ThreadPoolExecutor(_PARALLEL_STARTS) as pool:
        return dict(zip(names, pool.map(probe, map(parse_backend, names)), strict=True))
