"""The `CMIC` estimator, which joins the paper's steps to this book's, and its saved form."""
