import pytest

from ffas_fast.errors import InputError
from ffas_fast.io.groups import read_groups


def test_a_broken_manifest_is_not_read_as_utt2spk(tmp_path):
    (path := tmp_path / "groups.jsonl").write_text('// speakers\n{"id": "u1", "speaker": "a"}\n')
    with pytest.raises(InputError, match="line 1: not valid JSON"):
        read_groups(str(path), "utf-8")


def test_rows_without_an_id_give_no_group(tmp_path):
    (path := tmp_path / "groups.csv").write_text("id,speaker\nu1,a\n,b\n,c\n")
    assert read_groups(str(path), "utf-8") == {"u1": "a"}
