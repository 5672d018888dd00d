"""The interface of jiwer 4: `from ffas_fast.compat import jiwer`."""

from ffas_fast.compat.jiwer.alignment import *  # noqa: F403
from ffas_fast.compat.jiwer.measures import *  # noqa: F403
from ffas_fast.compat.jiwer.process import *  # noqa: F403
from ffas_fast.compat.jiwer.transformations import *  # noqa: F403
from ffas_fast.compat.jiwer.transforms import *  # noqa: F403

name = "jiwer"
