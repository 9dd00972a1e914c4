from pathlib import Path

import click

from gscheck.commands import common, reports


@click.command("merge", short_help="Join the JSON reports of shards.")
@click.argument("paths", metavar="REPORT...", nargs=-1, required=True, type=common.FILE)
@reports.options
def command(paths: tuple[Path, ...], verbose: bool, **files: Path | None) -> int:
    """Join JSON reports into one, in any format, and exit as the whole run would have.

    They are the shards of one run, or runs of the same cases on different backends. A missing shard is an error.
    """
    from gscheck.commands.merge.joining import merge

    reports.check_targets(files)
    return reports.deliver(merge(paths), files, verbose)
