"""Training the black boxes that the book explains."""
