"""What a finished job leaves behind, field by field. docs/records.md describes the format for users."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from ...datasets.core.procedure import ProcedureName
from ..planning.reading import CHOOSING_SPLIT, Reading

FORMAT = 2  # format 1 lacks some fields, and is read as it is
KEYED_FIELDS = ("protocol", "trainer", "versions", "settings", "dataset", "seed")


class Record(BaseModel):
    """One job's identity and scores. A field with a default is absent from some records of release 0.1."""

    model_config = ConfigDict(extra="allow", frozen=True)

    format: int = FORMAT
    key: str  # a hash of the keyed fields, which follow

    protocol: int | str
    trainer: str  # the name of the method or pool
    versions: dict[str, int | str]
    settings: list[dict[str, Any]]  # the method's, then any pool's
    dataset: dict[str, Any]  # its name, version, options and checksums
    seed: int

    code: list[str] | None = None  # the hashes of the user's files behind `versions`
    data_hash: str
    data_notes: list[str] = []
    label_rule: str = ""
    software: dict[str, str] = {}
    device: str = ""
    hardware: str = ""
    stacked_jobs: int = 1  # how many jobs were trained as one with it, itself included

    procedure: ProcedureName = "splits"
    metric: str
    outputs: int | None = None  # the task's classes or labels
    higher_is_better: bool
    seconds: float
    members: list[dict[str, Any]]  # each one's rates, validation curve, kept epoch and scores
    losses: dict[str, list[float | None]] = {}  # by term, each epoch's mean over steps and members
    chance: dict[str, tuple[float, float]] = {}  # by split, the lowest and highest score of guessing
    readouts: dict[str, dict[str, Any]]  # by reading: the members that it chose, and its scores
    details: dict[str, dict[str, Any]] = {}  # by reading: each label's scores, and the cut-offs
    traits_by_base: dict[str, dict[str, float]] = {}

    @property
    def dataset_name(self) -> str:
        """The name of the data set that it was trained on."""
        return self.dataset["name"]

    @property
    def all_settings(self) -> dict[str, Any]:
        """The method's and the pool's settings together."""
        return {name: value for part in self.settings for name, value in part.items()}

    @property
    def is_trial(self) -> bool:
        """Whether it was scored only for tuning, and so on no test split."""
        return not any("test" in scores for scores in self.readouts.values())

    def merit(self, reading: Reading) -> float:
        """The score on the validation split that the reading's rule goes by, turned so that more is better."""
        return self._sign * self.readouts[reading.name][CHOOSING_SPLIT[reading.rule]]

    def is_below_chance(self, reading: Reading) -> bool:
        """Whether it does worse on its own training graphs than guessing could. False if that is not known."""
        score, guesses = self.readouts[reading.name].get("train"), self.chance.get("train")
        if score is None or guesses is None:
            return False
        return all(self._sign * score < self._sign * guess for guess in guesses)

    def is_at_chance(self, reading: Reading) -> bool:
        """Whether it validates no better than guessing might. False if that is not known."""
        return any(
            self.merit(reading) <= self._sign * guess for guess in self.chance.get(CHOOSING_SPLIT[reading.rule], ())
        )

    @property
    def _sign(self) -> int:
        return 1 if self.higher_is_better else -1
