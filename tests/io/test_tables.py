import numpy as np
import pytest

from ffas_fast.errors import InputError
from ffas_fast.io.delimited import parse_table


def parse_numbers(text, **options):
    table = parse_table(text, "t.csv", ["Model", "Low SNR"])
    return table.parse_numbers(table.find(["low_snr"]), **options)


@pytest.mark.parametrize(
    "text",
    [
        "Model,Low SNR\na,1.25\nb,3\n",
        "sep=;\nMODEL;low snr\na;1,250\nb;3\n",
        'Results, July\n\nLow SNR,Model,\n"1,25",a,\n\n 3 ,b\n',
    ],
)
def test_numbers_in_any_locale(text):
    assert parse_numbers(text).tolist() == [1.25, 3]


@pytest.mark.parametrize("cell", ['"1,250"', '"1,25.5"', "NA", "inf", "", "fast"])
def test_an_ambiguous_number_is_refused_with_its_line(cell):
    with pytest.raises(InputError, match=r"t\.csv, line 4: 'Low SNR' is"):
        parse_numbers(f"Title\nModel,Low SNR\na,1\nb,{cell}\n")


@pytest.mark.parametrize("rows", ["a;3,5%;1.200\nb;3,1%;950", "a;3.5;1,200\nb;3.1;950"])
def test_thousands_are_not_read_as_decimals(rows):
    with pytest.raises(InputError, match=r"line 2: 'Low SNR' is '1.200'.*thousands"):
        parse_numbers(f"Model;Other;Low SNR\n{rows}")


@pytest.mark.parametrize("rows", ["a;1,200.5\nb;2,500\nc;0.25", "a;1.200,5\nb;2.500\nc;0,25"])
def test_a_cell_with_both_marks_shows_which_is_which(rows):
    assert parse_numbers(f"Model;Low SNR\n{rows}").tolist() == [1200.5, 2500, 0.25]


def test_missing_cells_become_nan_on_request():
    np.testing.assert_equal(parse_numbers("Model,Low SNR\na,NA\nb,2\n", missing=["NA"]), [np.nan, 2])


@pytest.mark.parametrize("space", " \xa0\u202f")
def test_a_space_between_thousands(space):
    assert parse_numbers(f"Model;Low SNR\na;3{space}300\nb;1{space}200,5\nc;0,25").tolist() == [3300, 1200.5, 0.25]
    with pytest.raises(InputError, match=r"line 2.*finite number"):
        parse_numbers(f"Model;Low SNR\na;3{space}30")
