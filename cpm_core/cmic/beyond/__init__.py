"""This book's additions to CMIC: searches for short rules, experiments on the model, and checks."""
