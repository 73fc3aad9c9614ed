from .cmic import CMIC as CMIC
from .errors import InputError as InputError
from .metrics import icace_error as icace_error
from .proxy.fitting.estimator import CausalProxy as CausalProxy
from .proxy.splice.editor import ConceptEditor as ConceptEditor
