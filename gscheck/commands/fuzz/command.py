from itertools import count
from pathlib import Path

import click

from gscheck.commands import common
from gscheck.text import plural, shell_word, shorten

DEFAULT_COUNT = 1000


@click.command("fuzz", short_help="Search for failures with random cases, and shrink them.")
@common.backends
@common.backend_options
@click.option("--seed", metavar="N", type=click.IntRange(0), default=0, help="Which cases are drawn.  [default: 0]")
@click.option("--count", "cases", metavar="N", type=click.IntRange(1), help="Cases to draw.  [default: 1000]")
@click.option("--time", "seconds", metavar="SECONDS", type=float, callback=common.seconds, help="A time budget.")
@click.option("-o", "--out", metavar="FILE", type=common.FILE, help="The fixture to write.  [default: fuzz-SEED.json]")
@common.timeout
def command(
    backends: tuple[str, ...],
    options: tuple[str, ...],
    seed: int,
    cases: int | None,
    seconds: float | None,
    out: Path | None,
    timeout: float,
) -> int:
    """Judge one backend on seeded random cases by the rounding bound. With no -b, the backend is ort.

    One failure of each cause is shrunk to a minimal case, and written to a fixture that `run` replays.
    """
    from gscheck.backends.registry import parse_backends
    from gscheck.commands.fuzz.search import Fuzzer, write_discoveries
    from gscheck.model.result import Status
    from gscheck.model.spelling import spell
    from gscheck.ops import BUILT_IN_OPERATORS
    from gscheck.report.formatting import explanation
    from gscheck.runner.rerun_command import backend_arguments
    from gscheck.runner.run import Lane

    spec, *others = parse_backends(backends, options)
    if others:
        raise click.UsageError("fuzz takes one backend")
    with Lane([spec], timeout) as lane:
        (record,) = lane.records()
        fuzzer = Fuzzer(BUILT_IN_OPERATORS[0], lane, seed, timeout)
        found = fuzzer.search(cases or (None if seconds else DEFAULT_COUNT), seconds)
    if found:
        names = (Path(f"fuzz-{seed}" + f"-{n}" * (n > 1) + ".json") for n in count(1))
        out = out or next(path for path in names if not path.exists())  # an earlier find is never overwritten
        origin = f"gscheck fuzz --seed {seed} on {record.name} {record.version}"
        for name, discovery in zip(write_discoveries(out, BUILT_IN_OPERATORS[0], found, origin), found, strict=True):
            node = discovery.node
            attrs = "".join(f", {key} {value}" for key, value in node.attrs.items())
            common.say(f"{discovery.result.status.upper()}  {name}  ({plural(discovery.hits, 'draw')}){attrs}")
            for tensor in filter(None, node.inputs):
                values = shorten(str(spell(tensor.array().reshape(-1)[:40])), 100)
                common.say(f"  {tensor.name}: {tensor.dtype} {list(tensor.shape)} = {values}")
            common.say(*(f"  {line}" for line in explanation(discovery.result)), "")
    counts = fuzzer.counts
    tally = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
    common.say(f"{spec.label}: {record.description}", f"seed {seed}, {plural(counts.total(), 'case')}: {tally}")
    if found:
        again = f"gscheck run {shell_word(str(out))} {backend_arguments(spec)}"
        common.say(f"FAILED: {plural(len(found), 'cause')}; again: {again}")
    elif not fuzzer.interrupted:
        common.say("OK: nothing found" if counts[Status.PASS] else f"NOTHING JUDGED on {spec.label}")
    return 130 if fuzzer.interrupted else 1 if found else 0 if counts[Status.PASS] else 5
