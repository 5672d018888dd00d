"""The `pystoi` package's interface: `from ffas_fast.compat.pystoi import stoi`."""

from ffas_fast.compat.pystoi.stoi import stoi

__all__ = ["stoi"]
