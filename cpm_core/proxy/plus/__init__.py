"""`plus`, the proxy that this book adds to the two of the paper."""
