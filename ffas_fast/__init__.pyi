from .errors import FfasError as FfasError
from .errors import InputError as InputError
from .errors import InputTypeError as InputTypeError
from .errors import MissingExtraError as MissingExtraError
from .farfield import ffas as ffas
from .farfield import ffas_harmonic as ffas_harmonic
from .farfield import robustness as robustness
from .farfield import smooth_speed_from_rtf as smooth_speed_from_rtf
from .jobs.score import score as score
from .text.distance import edit_distance as edit_distance
from .text.rates import cer as cer
from .text.rates import compute_cer as compute_cer
from .text.rates import compute_wer as compute_wer
from .text.rates import count_edits as count_edits
from .text.rates import wer as wer

__version__: str
