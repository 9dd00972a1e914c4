"""A run of a model, as the `run` command sees it. `fixtures` offers the same for fixtures."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from gscheck.backends.registry import at_full_precision
from gscheck.core.backend import BackendSpec
from gscheck.core.case import Case, Origin
from gscheck.core.result import Result
from gscheck.core.run import Finding, Progress, RunLog
from gscheck.errors import GscheckError
from gscheck.judge.baseline.entries import Baseline
from gscheck.onnx_io.model import Model
from gscheck.oracle.graph.reference import OWN_KERNELS
from gscheck.runner.conclusion import Observed
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.jobs import Job, scope_of
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.rerun_command import option_words, path_word, run_command
from gscheck.runner.schedule import FailureLimit
from gscheck.runner.selection import NO_MATCH, select, select_by_id
from gscheck.runner.sources.model.built_in_nodes import allowing_for_rounding
from gscheck.runner.sources.model.feeds import describe_drawn, feeds_for
from gscheck.runner.sources.model.tensor_verdict import output_case
from gscheck.runner.sources.model.trial import Tick, Trial
from gscheck.runner.sources.model.trial_results import TrialResults
from gscheck.text import plural
from gscheck.workers.executor import Executor
from gscheck.workers.worker import Worker


class ModelRun:
    def __init__(
        self,
        model: Model,
        feeds: Sequence[str],
        options: RunOptions,
        patterns: Sequence[str] = (),
        ids: Sequence[str] = (),
    ) -> None:
        """`feeds` are the values of `--feeds`. Raises GscheckError for anything that is wrong with the files."""
        self._model = model
        self._feed_arguments = feeds
        self._all_feeds = feeds_for(model, feeds)
        self._options = options
        self._patterns = patterns
        names = [*(node.name for node in model.nodes), *(output_case(value.name) for value in model.outputs)]
        self._feeds_of = {feeds.case_name(name): feeds for feeds in self._all_feeds for name in names}
        #: These have only ids. A node's tensors differ from backend to backend.
        self.cases = [Case(name, "", None, Origin(model.label, 0)) for name in self._feeds_of]
        self._orders = {name: order for order, name in enumerate(self._feeds_of)}
        self.select(ids)
        self._judged_cases: dict[tuple[str, str], Case] = {}  # By backend and name, for diagnosis.
        self._hidden_type: str | None = None  # As in a CaseVerdict.

    def select(self, ids: Sequence[str]) -> None:
        """Report these cases in place of those that the constructor was given."""
        self._ids = ids
        self._selected = {case.name: case for case in select_by_id(self.cases, ids)}

    def files(self) -> Iterator[Path]:
        yield from self._model.files
        for feeds in self._all_feeds:
            yield from feeds.files

    def digest(self) -> str:
        """A hash of the model and its feeds."""
        content = hashlib.sha256()
        for path in self.files():
            with path.open("rb") as stream:
                content.update(hashlib.file_digest(stream, "sha256").digest())
        return content.hexdigest()[:16]

    def is_whole(self, log: RunLog) -> bool:
        """A baseline's classes go by traits, which most nodes lack. So each result gets an entry of its own."""
        return False

    def run(
        self, lane: Lane, progress: Progress | None, failure_limit: FailureLimit | None, baseline: Baseline | None
    ) -> Observed:
        """Ctrl-C ends the run early, with the results so far."""
        began = time.perf_counter()
        scope = scope_of([Job(case) for case in self._selected.values()], self._options)
        notices = tuple(describe_drawn(feeds) for feeds in self._all_feeds if feeds.is_drawn)
        log = RunLog((), (), scope=scope, notices=notices)
        results: list[Result] = []

        def tick(stage: str, done: int, total: int) -> None:
            if progress:
                progress((), done, total, stage)

        try:
            with self._against(lane) as against:
                log = replace(log, backends=lane.wait_for_backends())
                for row in self._rows(lane, against, tick):
                    results += row
                    if failure_limit:
                        failure_limit.count((result, log.backend(result.backend)) for result in row)
                    if failure_limit and failure_limit.is_reached:
                        log = replace(
                            log, notices=(*notices, f"stopped after {plural(failure_limit.failures, 'failure')}")
                        )
                        break
            log = replace(log, results=tuple(results))
        except KeyboardInterrupt:
            lane.close(grace=0)
            log = replace(log, results=tuple(results), interrupted=True)
        if not log.results:
            log = replace(log, scope=replace(log.scope, jobs=0))  # Otherwise it would pass as an empty shard does.
            log = replace(log, notices=(*log.notices, NO_MATCH)) if self._patterns else log
        policy = self._options.policy
        if self._hidden_type:
            policy = allowing_for_rounding(policy, self._hidden_type)
        return Observed(
            replace(log, seconds=time.perf_counter() - began),
            lambda result: self._judged_cases.get((result.backend, result.case)),
            replace(self._options, policy=policy),
        )

    def failing_call(self, finding: Finding, lane: Lane) -> FailingCall | None:
        from gscheck.runner.sources.model.reduction import smallest_failure  # Only `--reproducer` needs this.

        feeds = self._feeds_of[finding.results[0].case]
        with self._against(lane) as against:
            trial = Trial(self._model, feeds, lane.workers[0], self._options.policy, lane.oracle, against)
            return smallest_failure(trial, finding, self._options)

    @contextmanager
    def _against(self, lane: Lane) -> Iterator[Executor | None]:
        """The reference needs no worker. A backend that cannot start is reported before any work is done."""
        spec = self._options.against
        if spec is None or spec.id.kind == OWN_KERNELS:
            yield None
            return
        if any((worker.spec.id, worker.spec.options) == (spec.id, {}) for worker in lane.workers):
            raise GscheckError(f"{spec.text} is under test, so it cannot give the expected outputs", "name another")
        with closing(Worker(at_full_precision(spec), self._options.timeout)) as worker:
            worker.backend  # noqa: B018 - This waits for it to start.
            yield worker

    def _rows(self, lane: Lane, against: Executor | None, tick: Tick) -> Iterator[list[Result]]:
        """For each case that is reported, its result on each backend that has one.

        The whole model is judged however few cases are selected, since one verdict may rest on the others.
        """
        for feeds in self._all_feeds:
            if not any(self._feeds_of[name] is feeds for name in self._selected):
                continue
            rows: dict[str, list[Result]] = defaultdict(list)
            reported: set[str] = set()
            for worker in lane.workers:
                trial = TrialResults(
                    Trial(self._model, feeds, worker, self._options.policy, lane.oracle, against, tick)
                )
                self._hidden_type = self._hidden_type or trial.hidden_type
                for result in trial.results.values():
                    if case := trial.cases.get(result.case):
                        self._judged_cases[result.backend, result.case] = case
                    if not trial.has_run or self._is_reported(result, trial):
                        reported.add(result.case)
                    again = self._rerun_command(result, worker.spec) if result.broken else ""
                    rows[result.case].append(result.changed(order=self._orders[result.case], again=again))
            yield from (rows[name] for name in sorted(reported, key=self._orders.__getitem__))

    def _is_reported(self, result: Result, trial: TrialResults) -> bool:
        """Shape arithmetic would swell the count of passes, so it is left out unless it is wrong or asked for."""
        if result.case not in self._selected or (result.case in trial.static and not result.broken and not self._ids):
            return False
        return bool(select([trial.cases.get(result.case, self._selected[result.case])], self._patterns))

    def _rerun_command(self, result: Result, spec: BackendSpec) -> str:
        words = [path_word(self._model.label)]
        for argument in self._feed_arguments:
            words += ["--feeds", argument]
        return run_command([*words, "--case", result.id, *option_words(self._options)], spec)
