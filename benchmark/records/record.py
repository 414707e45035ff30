"""What a finished job leaves behind, field by field. docs/records.md describes the format for users."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from ...datasets.core.procedure import ProcedureName

FORMAT = 1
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

    procedure: ProcedureName = "splits"
    metric: str
    higher_is_better: bool
    seconds: float
    members: list[dict[str, Any]]  # each one's rates, validation curve, kept epoch and scores
    readouts: dict[str, dict[str, Any]]  # by read-out: the members that it chose, and its scores
    details: dict[str, dict[str, Any]] = {}  # by read-out: each label's scores, and the cut-offs
    traits_by_base: dict[str, dict[str, float]] = {}

    @property
    def dataset_name(self) -> str:
        """The name of the data set that it was trained on."""
        return self.dataset["name"]

    @property
    def all_settings(self) -> dict[str, Any]:
        """The method's and the pool's settings together."""
        return {name: value for part in self.settings for name, value in part.items()}

    def merit(self, readout: str) -> float:
        """A read-out's validation score, turned so that more is better."""
        score = self.readouts[readout]["val"]
        return score if self.higher_is_better else -score
