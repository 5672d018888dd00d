"""Edit distance with arbitrary costs, by dynamic programming over one stored row (Wagner and Fischer 1974).

A cell holds the cost that its optimal path saves relative to deleting and inserting every token, so deletions and
insertions add nothing. Sixteen rows advance together, one per vector lane, each lagging the row above by one column.
"""

from typing import Any

from numpy.typing import NDArray

from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast, extract_lane, make_lane_indices, select, shift_lanes
from ffas_fast.kernels.machine.memory import clear, load, read, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Integers, Tokens
from ffas_fast.kernels.text.spans import read_span

LANES = 16

_CELLS_BETWEEN_CHECKPOINTS = 1 << 28


@kernel(inline=True)
def _sweep_rows(
    tokens: Tokens,
    ref_start: int,
    rows: int,
    hyp_start: int,
    columns: int,
    hit_saving: int,
    substitution_saving: int,
    savings: NDArray[Any],
) -> None:
    """Advance the row `savings[LANES:]` by `LANES` rows. Rows beyond `rows` save nothing."""
    references = hypotheses = load(tokens, ref_start, LANES)
    cells = above_left = broadcast(read(savings, 0), LANES) * 0
    lane_indices = make_lane_indices(cells)
    for step in range(columns + LANES - 1):
        hypotheses = shift_lanes(read(tokens, hyp_start + step), hypotheses)
        diagonal_saving = select(references == hypotheses, lane_indices * 0 + hit_saving, substitution_saving)
        above = shift_lanes(read(savings, LANES + step), cells)
        cells = max(above, max(cells, above_left + select(lane_indices < min(rows, step + 1), diagonal_saving, 0)))
        above_left = above
        write(savings, step + 1, extract_lane(cells, LANES - 1))


@kernel
def compute_weighted_distances(
    tokens: Tokens, spans: Integers, costs: tuple[int, int, int], savings: NDArray[Any], distances: Integers
) -> None:
    """Write `distances` under `costs`, which are those of a substitution, a deletion and an insertion.

    `savings` is `2 * LANES` longer than any hypothesis, and its dtype holds the cost of any path.
    """
    substitution, deletion, insertion = costs
    cell_count, hit_saving = 0, deletion + insertion
    for pair in range(distances.size):
        ref_start, rows, hyp_start, columns = read_span(spans, pair)
        clear(savings, 0, columns + 2 * LANES)
        for top in range(0, rows if columns else 0, LANES):
            _sweep_rows(
                tokens,
                ref_start + top,
                rows - top,
                hyp_start,
                columns,
                hit_saving,
                max(hit_saving - substitution, 0),
                savings,
            )
            cell_count += LANES * columns
            if cell_count > _CELLS_BETWEEN_CHECKPOINTS:
                check_interrupt()
                cell_count = 0
        write(distances, pair, deletion * rows + insertion * columns - read(savings, LANES + columns - 1))
