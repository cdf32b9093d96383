"""How far a run has come, by steps or by the clock."""

import time


class Schedule:
    """Ends after `steps` or at `deadline` (a `time.monotonic` value), whichever comes first.

    The clock starts after the first step, which may compile kernels, and stops early enough for one more
    validation.
    """

    def __init__(self, *, steps: int | None, deadline: float | None) -> None:
        self.step, self.progress, self.reserve = 0, 0.0, 0.0
        self._steps, self._deadline, self._start = steps, deadline, 0.0

    def advance(self) -> None:
        self.step += 1
        now = time.monotonic()
        if self.step == 1:
            self._start = now
        if self._steps is not None:
            self.progress = max(self.progress, self.step / self._steps)
        if self._deadline is not None:
            end = self._deadline - self.reserve
            self.progress = max(self.progress, 1 if now >= end else (now - self._start) / (end - self._start))
