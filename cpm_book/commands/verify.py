"""`cpm verify`."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cpm_book.commands import AsJson, say
from cpm_core.errors import InputError

_CURE = (
    "Restore what was altered, as with `git restore`. Run a stale record again with "
    "`cpm reproduce` after deleting it, and a stale chapter with "
    "`cpm book --chapter NAME --update`."
)


def verify(
    rerun: Annotated[
        str | None, Option(metavar="RECORD", help="Train this record's run again, and compare.")
    ] = None,
    minutes: Annotated[
        float | None, Option(help="Also train again a random draw of records, for about so long.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write a statement, in Markdown or as .html.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Recompute the book's recorded numbers from the stored predictions. Exits 1 on a mismatch."""
    from cpm_book.site import statement

    if rerun and (report or minutes is not None):
        raise InputError("--rerun checks one record alone. Leave out --minutes and --report.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes takes a number above 0, not {minutes:g}.")
    if report:
        statement.check_destination(report)
    circumstances = statement.circumstances()
    found, summary = _rerun(rerun) if rerun else _recompute(minutes)
    problems = found["problems"]
    listed = [problem._asdict() for problem in problems]
    found = {"ok": not problems, **circumstances, **found, "problems": listed}
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        for where, cause in problems:
            print(f"FAILED {where}: {cause}")
        print(summary)
    if report:
        statement.write(report, found)
        say(f"Wrote {report}")
    if problems:
        raise typer.Exit(1)


def _recompute(minutes: float | None) -> tuple[dict[str, Any], str]:
    from cpm_book.site.audit import audit_book

    found = audit_book(say, minutes)
    counts = "{records} records, and {cells} recorded cells in {chapters} chapters".format(**found)
    if minutes:
        counts += f". Records trained again: {len(found['reruns'])}"
    return found, f"Checked {counts}. {_CURE}" if found["problems"] else f"Verified {counts}."


def _rerun(given: str) -> tuple[dict[str, Any], str]:
    from cpm_book.runs.rerun import find_record, rerun

    record = find_record(given)
    say(f"Running {record.folder.name} again")
    result = rerun(record)
    lines = [
        f"{name}: recorded {result.recorded[name]:.3f}, now {result.rerun[name]:.3f}, "
        f"tolerance {tolerance:.3f}"
        for name, tolerance in result.tolerances.items()
        if name in result.rerun
    ]
    problems = result.problems()
    lines.append(f"{'Not all' if problems else 'All'} are within their tolerances.")
    return {**result._asdict(), "problems": problems}, "\n".join(lines)
