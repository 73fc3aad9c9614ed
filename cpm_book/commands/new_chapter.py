"""`cpm new-chapter`."""

from typing import Annotated

from typer import Argument, Option

from cpm_book import locations
from cpm_core.errors import InputError


def new_chapter(
    name: Annotated[str, Argument(help="The name of its files, such as fair-loans.")],
    title: Annotated[str, Option(help="Its heading.")],
) -> None:
    """Add a chapter of your own to the book, with an exercise that checks itself."""
    from cpm_book.site.new_chapter import add_chapter

    root = locations.checkout()
    if not root:
        raise InputError("A chapter is added to a checkout of the book. Run this inside one.")
    notebook, checks = add_chapter(root, name, title)
    print(f"Wrote {notebook} and {checks}, and added the chapter to _toc.yml.")
    print(f"Edit them, and then run: cpm book --chapter {name} --update")
