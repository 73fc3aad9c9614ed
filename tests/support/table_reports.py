"""Shortcuts for the tests of table reports."""

import pickle
from pathlib import Path

from cpm_explain.models.files import load_model
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import read_file
from cpm_explain.table.inputs import table_inputs
from cpm_explain.table.options import TableSettings


def inputs_of(table, model=None, run_model_code=False, **settings):
    """What would be explained, without the search for concepts. Either may be a file's path."""
    if isinstance(table, Path):
        source = Source.of_file(read_file(table).with_missing(settings.get("missing")), table)
    else:
        source = Source.of_frame(table)
    loaded = load_model(model, run_model_code) if isinstance(model, Path) else model
    return table_inputs(source, loaded, TableSettings(**settings))


def pickled(model, folder):
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    return {"model": folder / "model.pkl", "run_model_code": True}
