import click

from gscheck.commands import common


@click.command("backends", short_help="List the backends that work here, and how to get the rest.")
def command() -> int:
    """Start each backend to see whether it works here, and with which version and device."""
    from gscheck.backends.registry import BUILT_IN_KINDS
    from gscheck.execute.probe import candidates, probe
    from gscheck.model.backend import Info

    probes = list(probe(candidates()))
    width = max(len(spec.label) for spec, _ in probes) + 2
    common.say("Ready")
    for spec, info in probes:
        if isinstance(info, Info):
            device = f", {info.device}" * bool(info.device) + " (software adapter)" * info.software
            common.say(f"  {spec.label:{width}}{info.name} {info.version}{device}")
            common.say(*(f"  {'':{width}}also {other}" for other in info.other_devices))
    if missing := [(spec, error) for spec, error in probes if not isinstance(error, Info)]:
        common.say("", "Not available")
        for spec, error in missing:
            cause = error.cause.removeprefix(f"{spec.label} cannot start: ").partition("\n")[0]
            common.say(f"  {spec.label:{width}}{cause}" + f"; {error.hint}" * bool(error.hint))
    common.say("", "For your own kernel")
    common.say(*(f"  {name}:{kind.argument}" for name, kind in BUILT_IN_KINDS.items() if kind.argument_required))
    return 0
