"""jiwer's command: `python -m ffas_fast.compat.jiwer.cli -r REFERENCE -h HYPOTHESIS`."""

from pathlib import Path

import click

from ffas_fast.compat.jiwer import transformations
from ffas_fast.compat.jiwer.alignment import visualize_alignment
from ffas_fast.compat.jiwer.process import process_characters, process_words

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("-r", "--reference", "reference_file", type=_FILE, required=True, help="The reference transcripts.")
@click.option("-h", "--hypothesis", "hypothesis_file", type=_FILE, required=True, help="The recognised transcripts.")
@click.option("-c", "--cer", "compute_cer", is_flag=True, help="Score characters, not words.")
@click.option("-a", "--align", "show_alignment", is_flag=True, help="Show the alignments too.")
@click.option("-g", "--global", "global_alignment", is_flag=True, help="Join each file's lines into one sentence.")
def cli(
    reference_file: Path, hypothesis_file: Path, compute_cer: bool, show_alignment: bool, global_alignment: bool
) -> None:
    """Score two UTF-8 files that have one sentence on each line. Blank lines are skipped."""
    references, hypotheses = _read_sentences(reference_file), _read_sentences(hypothesis_file)
    if len(references) != len(hypotheses) and not global_alignment:
        raise click.ClickException(
            f"{reference_file} has {len(references)} sentences, but {hypothesis_file} has {len(hypotheses)}; "
            "--global aligns each file as one sentence"
        )
    rate, process = ("cer", process_characters) if compute_cer else ("wer", process_words)
    transform = getattr(transformations, f"{rate}_{'contiguous' if global_alignment else 'default'}")
    output = process(references, hypotheses, transform, transform)
    click.echo(visualize_alignment(output) if show_alignment else f"{getattr(output, rate)}\n", nl=False)


def _read_sentences(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise click.ClickException(f"{path} is not UTF-8 text: {error}") from None
    return [*filter(None, map(str.strip, lines))]


if __name__ == "__main__":
    cli()
