"""`backends`: list the backends that work on this machine, and how to get the rest."""

from gscheck.backends.registry import BUILT_IN_KINDS
from gscheck.core.backend import Info
from gscheck.report.formatting import describe_backend
from gscheck.report.output import say
from gscheck.workers.worker import probe_all


def list_backends() -> None:

    probes = probe_all()
    width = max(map(len, probes)) + 2
    ready, missing = [], []
    for name, found in probes.items():
        if isinstance(found, Info):
            ready.append(f"  {name:{width}}{describe_backend(found)}")
            ready += [f"  {'':{width}}also {device}" for device in found.other_devices]
        else:
            reason = found.reason.partition("\n")[0]
            if found.hint:
                reason += f"; {found.hint}"
            missing.append(f"  {name:{width}}{reason}")

    say("Ready", *ready)
    if missing:
        say("", "Not available", *missing)
    say("", "For your own kernel")
    say(*(f"  {name}:{kind.argument}" for name, kind in BUILT_IN_KINDS.items() if kind.argument_required))
