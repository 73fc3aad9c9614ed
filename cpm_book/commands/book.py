"""`cpm book`."""

from typing import Annotated

import typer
from typer import Option

from cpm_book.commands import PROFILE_HELP, say
from cpm_core.errors import InputError


def register(app: typer.Typer) -> None:
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(book)


def book(
    context: typer.Context,
    profile: Annotated[str | None, Option(help=f"The live cells' scale: {PROFILE_HELP}")] = None,
    chapter: Annotated[
        list[str] | None, Option(help="Run only this chapter. May be repeated.")
    ] = None,
    no_run: Annotated[bool, Option("--no-run", help="Render the committed outputs.")] = False,
    update: Annotated[bool, Option("--update", help="Rewrite the committed outputs.")] = False,
    student: Annotated[
        bool, Option("--student", help="Write the site and notebooks without the solutions.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Run unchanged chapters too.")] = False,
    jobs: Annotated[
        int | None, Option(min=1, help="Chapters to run at once. Two, if the machine has room.")
    ] = None,
) -> None:
    """Run the chapters and build the site. Add -p NAME VALUE to set a chapter parameter."""
    from cpm_book.site.build import build_book
    from cpm_book.site.chapters import ChapterFailed

    flags, names, values = (context.args[start::3] for start in range(3))
    if len(context.args) % 3 or set(flags) - {"-p"}:
        raise InputError(
            f"Cannot read {' '.join(context.args)!r}. Set a parameter with -p NAME VALUE."
        )
    parameters = dict(zip(names, values, strict=True)) | ({"profile": profile} if profile else {})
    try:
        page = build_book(
            chapter, parameters, not no_run, update, say, student=student, force=force, jobs=jobs
        )
    except ChapterFailed as error:
        say(str(error))
        raise typer.Exit(1) from None
    print(f"Open {page.as_uri()}")
