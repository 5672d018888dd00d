"""Fast, exact scoring of speech systems. Names load on first use, so importing this costs nothing."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed once, in __init__.pyi, where type checkers see them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
