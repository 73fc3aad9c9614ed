"""Keeps released import paths working. Nothing is imported until an old path is asked for."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module, util
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

# An old path below `cpm_core`, and today's. A package's line serves its modules too.
MOVED = {
    "baselines": "cpm_book.baselines",
    "baselines.base.Evidence": "cpm_book.baselines.base.TrainingData",
    "bench": "cpm_book.bench",
    "cli": "cpm_book.cli",
    "cmic.evaluation": "cpm_book.runs.cmic_measures",
    "coloured": "cpm_explain.coloured",
    "datasets": "cpm_book.datasets",
    "datasets.tables": "cpm_book.datasets.tabular",
    "lessons": "cpm_book.lessons",
    "locations": "cpm_book.locations",
    "proxy.batches": "cpm_core.proxy.fast.batches",
    "proxy.losses": "cpm_core.proxy.fast.losses",
    "proxy.models": "cpm_core.proxy.fast.models",
    "proxy.tables": "cpm_core.proxy.pairs",
    "reports": "cpm_explain.reports",
    "reports.table_page": "cpm_explain.table.page",
    "reports.table_words": "cpm_explain.table.sentences",
    "reports.text_page": "cpm_explain.text.page",
    "reports.text_pairs": "cpm_explain.text.pairs",
    "runs": "cpm_book.runs",
    "runs.ledger_cmic": "cpm_book.ledger.cmic",
    "runs.ledger_cpm": "cpm_book.ledger.cpm",
    "site": "cpm_book.site",
    "site.ledger_page": "cpm_book.ledger.page",
}
Function = TypeVar("Function", bound=Callable[..., Any])


def new_path(old: str) -> str | None:
    """Where a module or name is now, by the longest line of `MOVED` that covers it."""
    if not old.startswith("cpm_core."):  # every import in the process comes through here
        return None
    for path in sorted(MOVED, key=len, reverse=True):
        if f"{old}.".startswith(f"cpm_core.{path}."):
            return MOVED[path] + old.removeprefix(f"cpm_core.{path}")
    return None


class Forwarder:
    """An import finder and loader. An old module is an empty one that looks each name up anew."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        new = new_path(name)
        if new is None or (found := util.find_spec(new)) is None:
            return None
        is_package = found.submodule_search_locations is not None
        return ModuleSpec(name, cast(Any, self), is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        import_module(str(new_path(module.__name__)))

        def look_up(name: str) -> Any:
            old = f"{module.__name__}.{name}"
            home, _, new_name = str(new_path(old)).rpartition(".")
            members = vars(import_module(home))
            if name == "__all__":  # for `import *`
                return members.get(name, [one for one in members if not one.startswith("_")])
            if new_name not in members or isinstance(members[new_name], ModuleType):
                # Python then imports a submodule by its old path, which keeps its old names.
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return members[new_name]

        vars(module)["__getattr__"] = look_up

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs for an old path."""
        source = f"import runpy; runpy.run_module({new_path(name)!r}, run_name='__main__')"
        return compile(source, name, "exec")


def renamed_arguments(**renamed: str) -> Callable[[Function], Function]:
    """Lets callers go on passing a keyword by its released name: `old="new"`."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return function(*arguments, **{renamed.get(k, k): v for k, v in keywords.items()})

        vars(call)["renamed_arguments"] = renamed
        return cast(Function, call)

    return decorate
