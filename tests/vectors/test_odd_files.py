"""Phrases in word2vec's binary files, and maps sent to streams."""

import os

import numpy as np
import pytest

import foreword


def binary(rows, between):
    body = b"".join(word.encode() + b" " + vector.astype("<f4").tobytes() + between for word, vector in rows)
    return f"{len(rows)} {len(rows[0][1])}\n".encode() + body


@pytest.mark.parametrize("between", [b"", b"\n"])
@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize("phrase", ["green tea", "vitamin c", "cup of caf\xe9 noir", "a\tb", "to  do"])
@pytest.mark.parametrize("matrix", [np.eye(4, 3), np.random.default_rng(0).normal(size=(4, 3))])
def test_a_phrase_is_left_out(here, matrix, phrase, place, between):
    words = ["a", "coffee", "d"]
    words.insert(place, phrase)
    rows = list(zip(words, matrix.astype(np.float32), strict=True))
    with pytest.warns(foreword.ForewordWarning, match=f"row {place + 1}: .* more than one word.*; the row is left out"):
        found = foreword.vectors.load(here("v.bin", binary(rows, between)))
    assert list(found.vocabulary[3:]) == ["a", "coffee", "d"]
    assert np.array_equal(found.matrix[3:], [vector for word, vector in rows if word != phrase])


@pytest.mark.parametrize("between", [b"", b"\n"])
@pytest.mark.parametrize("width", [1, 3, 20])
def test_numbers_whose_bytes_look_like_words_are_numbers(here, between, width):
    matrix = np.random.default_rng(0).normal(size=(5000, width)).astype("<f4")
    matrix.view(np.uint8)[::2, :2] = list(b"x ")
    rows = [(f"w{at}", vector) for at, vector in enumerate(matrix)]
    assert np.array_equal(foreword.vectors.load(here("v.bin", binary(rows, between))).matrix[3:], matrix)


def test_several_odd_rows_are_counted(here):
    with pytest.warns(foreword.ForewordWarning, match="such rows, 2 in all, are left out"):
        foreword.vectors.load(here("v.txt", "3 2\na b 1 0\nc d 0 1\ne 1 1\n"))


def test_a_map_goes_to_a_stream_as_png(here, capfdbinary):
    pytest.importorskip("matplotlib")
    pytest.importorskip("sklearn")
    here("v.txt", "cat 1 0 0\ndog 0 1 0\nsees 0 0 1\n")
    foreword.vectors.plot("v.txt", os.devnull)
    foreword.vectors.plot("v.txt", "-")
    assert capfdbinary.readouterr().out.startswith(b"\x89PNG")
