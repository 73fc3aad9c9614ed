"""What `cpm explain table` was asked for."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path

from cpm_core.errors import InputError
from cpm_core.files import digest, sha256
from cpm_core.names import choose


@dataclass(frozen=True)
class Request:
    """One field for each of the command's options."""

    file: Path
    prediction: str | None = None
    target: str | None = None
    model: Path | None = None
    run_model_code: bool = False
    output: str = "auto"
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    row: tuple[int, ...] = ()
    examples: int = 3
    max_concepts: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if [self.prediction, self.target, self.model].count(None) != 2:
            raise InputError(
                "Say what to explain with exactly one of --prediction COL (a column of a model's "
                "outputs), --model FILE (a saved model) or --target COL (a column to fit one to)."
            )
        if self.model is not None and not self.model.is_file():
            raise InputError(f"{self.model} is not a file. Give --model a saved model's path.")
        output = choose(self.output, ("auto", "classes", "number"), "value of --as")
        object.__setattr__(self, "output", output)

    def fingerprint(self) -> str:
        """Equal for the same files' contents and the same options, wherever the files lie."""
        files = {"file": sha256(self.file), "model": self.model and sha256(self.model)}
        return digest(asdict(self) | files | {"command": "table"})
