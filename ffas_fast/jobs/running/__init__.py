"""Running a job's items in groups: on threads or a cluster, with a journal to resume from."""

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"
