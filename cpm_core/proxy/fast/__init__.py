"""The losses of `paper.py` made quick: packed tokens, cached frozen blocks, shared passes."""
