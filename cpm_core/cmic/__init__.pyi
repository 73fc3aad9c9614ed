from . import structure as structure
from .effects import causal_effect as causal_effect
from .fitting.estimator import CMIC as CMIC
from .structure import learn_structure as learn_structure
