"""Shortcuts for the tests of table reports."""

import pickle

from cpm_explain.models.files import load_model
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import read_file
from cpm_explain.table.inputs import table_inputs
from cpm_explain.table.options import TableSettings


def inputs_of(path, model=None, run_model_code=False, **settings):
    """What would be explained, without the search for concepts."""
    loaded = None if model is None else load_model(model, run_model_code)
    return table_inputs(Source.of_file(read_file(path), path), loaded, TableSettings(**settings))


def pickled(model, folder):
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    return {"model": folder / "model.pkl", "run_model_code": True}
