import json
from pathlib import Path

import pytest

import foreword

HALVES = """\\data\\
ngram 1=4
ngram 2=1

\\1-grams:
-99\t<unk>
-99\t<s>\t0
-0.30103\t</s>
-0.30103\ta\t-0.30103

\\2-grams:
-0.1249387\ta a

\\end\\
"""


def test_a_sound_file_passes(cli, here):
    assert "4 of 4 contexts sum to 1" in cli("check", here("m.arpa", HALVES)).out


def test_the_worst_context_is_named(cli, here):
    report = json.loads(cli("check", here("m.arpa", HALVES.replace("a\t-0.30103", "a\t0")), "--json", fails=True).out)
    (sums,) = report["sums"]
    assert (report["ok"], report["faults"], sums["wrong"], sums["worst_context"]) == (False, [], 1, "a")
    assert sums["worst_sum"] == pytest.approx(0.75 + 0.5)
    cli("check", "m.arpa", "--tolerance", 0.3)


def test_structural_faults_are_listed(cli, here):
    out = cli("check", here("m.arpa", HALVES.replace("2=1", "2=5").replace("a a", "a a\t-1")), fails=True).out
    assert "fault: it declares 5 2-grams and holds 1\nfault: its top order has back-off weights" in out


def test_a_missing_start_is_named(cli, here):
    startless = HALVES.replace("1=4", "1=3").replace("-99\t<s>\t0\n", "")
    assert "fault: it has no <s>" in cli("check", here("m.arpa", startless), fails=True).out


def test_each_part_of_a_mixture_is_checked(cli, trigram, lstm):
    foreword.mix([trigram, lstm], weights=[1, 1]).save("m.fw")
    assert [sums["kind"] for sums in json.loads(cli("check", "m.fw", "--json").out)["sums"]] == ["ngram", "lstm"]


def test_a_changed_byte_is_found(cli, here, trigram):
    trigram.save("m.fw")
    changed = bytearray(Path("m.fw").read_bytes())
    changed[len(changed) // 2] ^= 1
    assert "does not match its checksum" in cli("check", here("m.fw", bytes(changed)), fails=True).err
