import pytest

from ffas_fast import InputError
from ffas_fast.io.audio.pairing import Listing, pair_ids
from ffas_fast.io.audio.source_directories import find_source_directories


def get_positions(reference, estimate, pattern=None):
    return pair_ids(Listing("ref", reference.split()), Listing("est", estimate.split()), pattern).positions


@pytest.mark.parametrize(
    ("reference", "estimate", "positions"),
    [
        ("clean_fileid_7 clean_fileid_70", "book_snr5_fileid_70 reader_snr12_fileid_7", [1, 0]),
        ("a b", "b_enhanced a_enhanced", [1, 0]),
        ("a", "a_enhanced", [0]),
        ("clean_1 clean_2 clean_10", "noisy_10 noisy_2 noisy_1", [2, 1, 0]),
        ("p232_001 p232_002 p257_001", "enh_p232_002_16k enh_p232_001_16k", [1, 0, None]),
        ("x/u1 y/u1", "y/u1_out x/u1_out", [1, 0]),
        ("a b", "a b_enhanced", [0, None]),
    ],
)
def test_renamed_files_pair(reference, estimate, positions):
    assert get_positions(reference, estimate) == positions


@pytest.mark.parametrize(
    ("reference", "estimate"),
    [
        ("p232_001 p232_002", "p257_001 p257_002"),
        ("1 2", "11 12"),
        ("a b", "a_out c_out"),
        ("1 2", "1_2"),
        ("clean_fileid_1 clean_fileid_2", "snr0_fileid_1 snr5_fileid_1"),
    ],
)
def test_an_ambiguous_pairing_is_refused(reference, estimate):
    with pytest.raises(InputError, match=r"share no id.*id_pattern"):
        get_positions(reference, estimate)


def test_a_pattern_pairs_by_what_it_finds():
    assert get_positions("s1-u1-dry s1-u2-dry", "notes s1_u2_room3 s1_u1_room9", r"(s\d).(u\d)") == [2, 1]
    for pattern, message in (
        ("(", "not a regular"),
        ("u1", "finds nothing"),
        (r"s\d", "in both"),
        (".u.", "pairs nothing"),
    ):
        with pytest.raises(InputError, match=message):
            get_positions("s1-u1 s1-u2", "s1_u1 s1_u2", pattern)


def test_source_directories_must_hold_the_same_names():
    def find_sources(ids):
        return find_source_directories({key: f"{key}.wav" for key in ids.split()})

    assert find_sources("s1/a s1/b s2/c s2/d") is find_sources("s1/a s1/b") is find_sources("a b") is None
    directories = find_sources("tt/s1/a tt/s1/b tt/s1/c tt/s2/a tt/s2/b tt/mix_both/a tt/noise/a")
    assert directories.files["tt/a"] == ("tt/s1/a.wav", "tt/s2/a.wav")
    assert (directories.files["tt/c"], directories.mixture_directories) == (("tt/s1/c.wav", None), ["mix_both"])
