"""Speed, each figure measured beside its baseline in one run."""
