import itertools
import sys
import unicodedata

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast import align, cer, compute_wer, count_edits, edit_distance, wer, word_errors
from ffas_fast.errors import InputError
from ffas_fast.reference import text as reference_text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Shut the door.", "shut the door"),
        ("I don’t know, ʼtis the dogs' ' day", "i don't know tis the dogs day"),
        ("we left—they stayed; a long-term plan…", "we left they stayed a long term plan"),
        ("Up 3.5%, to 1,000 at 10:30 on 1/2. AT&T @ #1", "up 3.5% to 1,000 at 10:30 on 1/2 at&t @ #1"),
        ("it is -4 (−5), covid-19, 3-4, 5%-6%, so--7", "it is -4 -5 covid 19 3 4 5% 6% so 7"),
        ("<NOISE> shut[door slams]it <UNK> <|en|>", "shut it <unk>"),
        ("a < b > c [ d ] [e", "a < b c d e"),
        ("<5 " + "word " * 50 + ">9", "<5 " + "word " * 50 + "9"),
        ("▁shut▁the\u200bdo\xador\ufeff", "shut the door"),
        ("İzmir I\u0307zmi\u0307r ΟΔΟΣ ﬁne ＡＢ１", "izmir izmir οδος fine ab1"),
        ("明天，开meeting。气温-4度", "明 天 开 meeting 气 温 -4 度"),
        ("ｺｰﾋｰが ｶﾞ 人々", "コ ー ヒ ー が ガ 人 々"),
        ("ที่นี่ 한국어 문장", "ที่ นี่ 한국어 문장"),
        ("كَتَبَ الوَلَـــدُ، ا\u0654نا", "كتب الولد أنا"),
        ("שָׁלוֹם", "שלום"),
        ("मेरी किताब।", "मेरी किताब"),
        ("അവന്\u200d അവന്", "അവൻ അവന്"),
        ("He said 'come in', ‘come in’ and `come in' to us", "he said come in come in and come in to us"),
        ("it‘s it’s itʼs itʻs it´s it`s it′s it＇s it｀s", "it's " * 9),
        ("‘a‘ ’b’ ʼcʼ ʻdʻ ´e´ `f` g''h 5'6", "a b c d e f g h 5 6"),
        ("this mornin' we’re goin’, come in' and 'go again'", "this mornin' we're goin' come in and go again"),
        ("צ׳יפס σ᾽αγαπώ", "צ'יפס σ'αγαπώ"),
        ("🎼今天很好。😊", "今 天 很 好"),
        ("♪ hello♫there 𝅘𝅥𝅮 >> so~ *well* << a | b", "hello there so well a b"),
        ("a ❤️ b 👍🏽 c 👨‍👩‍👧 d 🇫🇷 e ℹ️ f 🈚 g ㊗️ h ‼️ i \U0001faff 1️⃣", "a b c d e f g h i 1"),
        ("Acme™ Corp® → ★ ● ─ ¨ ¯ ˜ x\u3164y", "acme corp x y"),
        ("$5 + 3€ = x^2 × 5‰ ± 2° B♭ \ufffd", "$5 + 3€ = x^2 × 5‰ ± 2° b♭ \ufffd"),
        ("Ինչո՞ւ, գնա՛նք, ի՜նչ՝ այո։", "ինչու գնանք ինչ այո"),
        ("葛\U000e0100城 か゛ မြို့၌", "葛 城 が မြို့ ၌"),
        ("col·legi coŀlegi a·b", "col·legi col·legi a b"),
        ("น้ำ น้\u0e4d\u0e32 ຄຳ ຄ\u0ecd\u0eb2 ໜ ຫນ", "น้ ำ น้ ำ ຄ ຳ ຄ ຳ ໜ ໜ"),
        ("1，2，3 4﹐5 １０：３０ ３．５ 6…7", "1 2 3 4 5 10:30 3.5 6 7"),
        ("1½ -½ ¼¾ 2¹⁄₂ ①② ⒈5", "1 1/2 -1/2 1/4 3/4 2 1/2 1 2 1 5"),
        ("10²³ m² H₂O 101₂ 1990.²", "10 23 m2 h2o 101 2 1990 2"),
        ("5 % 6\u202f％ 7  ‰ 20 °C x % 2020 %5", "5% 6% 7‰ 20°c x % 2020 %5"),
        ("5 %, 6   % a %", "5% 6% a %"),
        ("٣٫٥ ٪", "٣.٥%"),
        (".5 -.5 $.50 (.5) No.5 so...5 5.", ".5 -.5 $.50 .5 no 5 so 5 5"),
        ("a <SPACE> b <unk>, <spaces> <un>", "a <space> b <unk>"),
        ("a <door slams> b (<door slams>). 好<door slams>好 <a b><c d>", "a b 好 好"),
        ("x<y and y>z", "x<y and y z"),
        ("<ilaY Albayt >anA", "<ilay albayt ana"),
        ("x <y and y > z", "x <y and y z"),
    ],
)
def test_normalised_words(text, words):
    assert align(text, "").reference == reference_text.split_words(text) == words.split()
    assert wer(text, words) == cer(text, words) == 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("we're late", "were late", 1 / 2),
        ("up 3.5%", "up 35", 1 / 2),
        ("it is -4", "it is 4", 1 / 3),
        ("我们明天开 meeting 讨论 budget", "我们今天开 meeting 讨论 budget", 1 / 9),
        ("मेरी किताब", "मेरा कुतुब", 1),
        ("a b <space> c", "a <space> b c", 2 / 4),
        ("x<y and y>z", "x<q or w>z", 3 / 4),
        (".5", "5", 1),
    ],
)
def test_spoken_differences_count_as_errors(reference, hypothesis, expected):
    for counts in count_edits(reference, hypothesis), word_errors(reference, hypothesis, merge_compounds=True):
        assert counts.rate == expected


@pytest.mark.parametrize("delimiter", [None, "|"])
def test_thai_and_lao_am_are_one_character(delimiter):
    assert cer("น้ำดำ", "น้ำดี", delimiter=delimiter) == cer("ນ້ຳດຳ", "ນ້ຳດີ", delimiter=delimiter) == 1 / 5


def test_cer_counts_no_space_beside_an_unspaced_letter():
    assert align("开 big meeting 吧", "", unit="char").reference == list("开big meeting吧")


def test_custom_delimiter_disables_the_spoken_rules():
    assert align("A:|<sil>|ｎ|中文|’", "", delimiter="|").reference == ["a:", "<sil>", "n", "中文", "’"]


def test_voicebox_functions_only_lower_case():
    assert compute_wer("shut it", "Shut it.") == compute_wer(["shut it"], ["Shut it."]) == 0.5


PIECES = [*"aB19 \t'’.,:/-−%<>[]!…。中あ\u3099ก\u0e49ำ\u0301\u064e\u0654ا\u200d\u200bΣİi\u0307ന\u0d4dﬁ½ﷺ"]
PIECES += [*"`´‘l·~°‰²₂①，゛😊\ufe0f\u0e4d\u0e32՞", "<unk>", "<space>", "<a b>", "in", "x" * 13]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(["word", "char"]))
def test_tokens_match_reference_implementation(text, unit):
    expected = (
        reference_text.split_words(text)
        if unit == "word"
        else [symbol or " " for symbol in reference_text.split_characters(text)]
    )
    assert align(text, "", unit=unit).reference == expected


@pytest.mark.parametrize("letter", ["x", "é"], ids=["ascii", "table"])
def test_apostrophes_at_every_vector_offset(letter):
    suffixes = "'", "'s", "' s", " 's", "`s", "`", "xin'", "xin` a"
    assert_words_match_reference([letter * length + suffix for length in range(66) for suffix in suffixes])


def assert_words_match_reference(texts, column=list):
    expected = [*map(reference_text.split_words, texts)]
    counts = count_edits(column(texts), column([""] * len(texts)))
    assert counts.lengths.tolist() == [*map(len, expected)]
    assert [align(text, "").reference for text in texts] == expected


def test_every_character_matches_reference_implementation():
    assigned = [c for c in map(chr, range(sys.maxunicode)) if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    sampled = [
        c for c in assigned if unicodedata.category(c) != "Lo" or unicodedata.decomposition(c) or ord(c) % 64 == 0
    ]
    assert_words_match_reference([f"{c}'a{c}a 1{c}1 {c}" for c in sampled], pa.array)


@pytest.mark.parametrize("shift", [0, 14, 15, 30, 31])
def test_ascii_punctuation_across_vector_boundaries(shift):
    texts = ["x" * shift + "".join(characters) for characters in itertools.product("a1 '.-%", repeat=4)]
    assert_words_match_reference(texts)


@pytest.mark.parametrize("length", [14, 15, 16, 31, 199, 200, 201])
def test_tags_of_any_length(length):
    texts = [f"{'a' * shift}<{'b' * length}>c[{'d' * length}] <space> <e {'f' * length}>" for shift in range(18)]
    assert_words_match_reference([*texts, " ".join(texts)])


def test_text_that_expands_under_nfkc():
    assert count_edits(["ﷺ" * 200_000, "㍿" * 300_000], ["", ""]).lengths.tolist() == [600_001, 1_200_000]
    with pytest.raises(InputError, match="limit of 10,000,000"):
        wer("ﷺ" * 700_000, "")


@pytest.mark.parametrize("function", [wer, word_errors, align])
def test_english_rejects_other_scripts(function):
    with pytest.raises(InputError, match=r"not in the Latin script.*spoken"):
        function("मेरी किताब ok", "मेरा किताब ok", normalize="english")
    function("the word 中 is café", "中文", normalize="english")


@pytest.mark.parametrize("labels", [["a", "b"], [3, 5]])
@pytest.mark.parametrize("function", [wer, cer, word_errors, edit_distance])
def test_series_in_different_orders_are_rejected(function, labels):
    series = pd.Series(["shut it", "open up"], labels)
    with pytest.raises(InputError, match=r"different orders.*sort_index"):
        function(series, series[::-1])
    assert wer(series, series[::-1].sort_index()) == 0
