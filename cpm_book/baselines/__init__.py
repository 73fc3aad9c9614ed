"""The explainers that Causal Proxy Models are compared with."""
