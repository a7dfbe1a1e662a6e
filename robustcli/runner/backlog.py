"""The jobs that have no record yet, and what becomes of one whose process is lost."""

from collections import Counter, deque
from collections.abc import Callable, Iterable

from robustcli.records.record import Job, Record
from robustcli.runner.estimates import seconds_of
from robustcli.runner.execute import failure
from robustcli.runner.network_methods import checkpoint_folder
from robustcli.runner.supervise import Assignment, Lost

Wanted = Callable[[Job], bool]


class Backlog:
    """Hands jobs out in order. One is passed over for as long as it is not `wanted`."""

    def __init__(self, jobs: Iterable[Assignment], wanted: Wanted) -> None:
        self.out: dict[str, Assignment] = {}  # taken and not settled, by key
        self._waiting, self._wanted = deque(jobs), wanted
        self._passed_over: list[Assignment] = []
        self._suspects: deque[Assignment] = deque()
        self._losses: Counter[str] = Counter()
        self._one_is_alone = False
        self._latest: tuple[Job, float] | None = None  # to finish, and its seconds

    def take(self) -> Assignment | None:
        """The next job that may start now."""
        if self._one_is_alone:
            return None
        assignment = self._next()
        if not assignment and self._passed_over:
            self._waiting, self._passed_over = deque(self._passed_over), []
            assignment = self._next()
        if not assignment and self._suspects and not self.out:
            assignment, self._one_is_alone = self._suspects.popleft(), True
        if assignment:
            self.out[assignment.job.key] = assignment
        return assignment

    def settle(self, key: str, outcome: Record | Lost) -> Record | None:
        """Return the job's record, unless it is to be tried again.

        A lost job gets a second try at once. If that is killed too, it gets a last one with the memory to itself.
        """
        assignment, self._one_is_alone = self.out.pop(key), False
        if isinstance(outcome, Record):
            self._latest = (outcome.job, seconds_of(outcome)) if outcome.status == "ok" else None
            return outcome
        self._losses[key] += 1
        if self._losses[key] == 1:
            self._waiting.appendleft(assignment)
        elif self._losses[key] == 2 and outcome.killed:
            self._suspects.append(assignment)
        else:
            return failure(assignment.job, outcome.cause)
        return None

    def expected_seconds(self, assignment: Assignment) -> float:
        """A cell's folds follow each other, so the latest record usually knows better than the estimate."""
        if self._latest and _cell(self._latest[0]) == _cell(assignment.job):
            return self._latest[1]
        return assignment.estimate

    def _next(self) -> Assignment | None:
        while self._waiting:
            assignment = self._waiting.popleft()
            if self._wanted(assignment.job) and not self._is_being_trained(assignment.job):
                return assignment
            self._passed_over.append(assignment)
        return None

    def _is_being_trained(self, job: Job) -> bool:
        """Columns that differ only in their scoring share checkpoints, which must have one writer."""
        folder = job.kind == "networks" and checkpoint_folder(job)
        return bool(folder) and any(checkpoint_folder(other.job) == folder for other in self.out.values())


def _cell(job: Job) -> tuple[object, ...]:
    return job.dataset, job.method, job.parameters
