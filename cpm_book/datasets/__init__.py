"""Data sets: fetching, CEBaB, pairs, tables and the generated worlds."""
