"""`cpm verify`."""

import json
from typing import Annotated, Any

import typer
from typer import Option

from cpm_book.commands import AsJson, say


def verify(
    rerun: Annotated[
        str | None, Option(metavar="RECORD", help="Train this record's run again, and compare.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Recompute the book's recorded numbers from the stored predictions. Exits 1 on a mismatch."""
    report, summary = _rerun(rerun) if rerun else _recompute()
    problems = report["problems"]
    if as_json:
        listed = [problem._asdict() for problem in problems]
        print(json.dumps({"ok": not problems, **report, "problems": listed}, indent=1))
    else:
        for where, cause in problems:
            print(f"FAILED {where}: {cause}")
        print(summary)
    if problems:
        raise typer.Exit(1)


def _recompute() -> tuple[dict[str, Any], str]:
    from cpm_book.site.audit import audit_book

    report = audit_book(say)
    counts = "{records} records, and {cells} recorded cells in {chapters} chapters".format(**report)
    cure = (
        "Restore what was altered, as with `git restore`. Run a stale record again with "
        "`cpm reproduce` after deleting it, and a stale chapter with "
        "`cpm book --chapter NAME --update`."
    )
    return report, f"Checked {counts}. {cure}" if report["problems"] else f"Verified {counts}."


def _rerun(given: str) -> tuple[dict[str, Any], str]:
    from cpm_book.runs.rerun import find_record, rerun

    record = find_record(given)
    say(f"Running {record.folder.name} again")
    result = rerun(record)
    lines = [
        f"{name}: recorded {value:.3f}, now {result.rerun[name]:.3f}"
        for name, value in result.recorded.items()
        if value is not None and result.rerun.get(name) is not None
    ]
    problems = result.problems()
    lines.append(f"{'Not all' if problems else 'All'} are within {result.tolerance}.")
    return {**result._asdict(), "problems": problems}, "\n".join(lines)
