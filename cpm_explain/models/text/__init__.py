"""The door to a model of texts: `opening.open_model` returns a `model.TextModel`."""
