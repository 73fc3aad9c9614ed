"""Running each family of network block by block, on the device at hand."""
