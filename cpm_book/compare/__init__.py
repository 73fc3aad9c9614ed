"""The open benchmark: scoring any explainer, on CEBaB or on other human pairs."""
