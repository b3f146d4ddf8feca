"""Turns each launch of a checked queue into commands that also look for its bugs."""

from hetero._launch.binding import Binding, PreparedLaunch
from hetero._launch.command import Command
from hetero._queues.checking import guards, pending, sheets
from hetero._queues.checking.errand import Errand, Verdict
from hetero._queues.recording import Renewed
from hetero._queues.submitter import Submitter


class Checker:
    """One queue's. It takes the place of `Submitter.submit` for launches."""

    def __init__(self) -> None:
        self.scratch = guards.Scratch()

    def __call__(
        self, queue: Submitter, binding: Binding, launch: PreparedLaunch, command: Command
    ) -> None:
        checked = _CheckedLaunch(self, binding, launch)
        if queue.recording is None:
            checked.run(queue, command)
        else:
            queue.submit(checked, command)


class _CheckedLaunch(Renewed):
    def __init__(self, checker: Checker, binding: Binding, launch: PreparedLaunch) -> None:
        super().__init__(launch.name, launch.category)
        self._scratch, self._binding, self._launch = checker.scratch, binding, launch

    def run(self, queue: Submitter, command: Command) -> None:
        binding, launch = self._binding, self._launch
        errand = Errand(queue, binding, launch, command)
        verdict: Verdict | None
        if binding.checks.has_sheet:
            verdict = sheets.launch_with_sheet(errand)
        else:
            verdict = guards.launch_between_guards(errand, self._scratch)
        serial = errand.submit()
        if verdict is not None:
            pending.await_verdict(queue.timeline, serial, verdict)
