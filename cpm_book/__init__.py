"""The book's machinery: data sets, baselines, runs and records, the ledger, the site and `cpm`."""
