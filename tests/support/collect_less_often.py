"""With torch and transformers loaded, each full collection of garbage takes half a second."""

import gc

gc.set_threshold(50_000, 20, 100)
del gc  # A chapter that forgets an import must still fail.
