from .compare.comparing import compare_explainers as compare_explainers
