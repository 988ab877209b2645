import pytest
from decode_twins import LETTERS, spoken_letters
from support import FALLBACK, may_warn, train_lines

from foreword import Decoder, ForewordError
from foreword.uses.decode.hotwords import default_weight, read_hotwords

USUAL = default_weight(2)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("okafor 20", {"okafor": 20}),
        ("okafor 20\r\n\r\nApollo 13  2.5 \r\n", {"okafor": 20, "Apollo 13": 2.5}),
        ('okafor -3\n"new york" 2,5', {"okafor": -3, "new york": 2.5}),
        ("阿里巴巴\u300020\n达摩院 5", {"阿里巴巴": 20, "达摩院": 5}),
        ("Word Weight\nokafor 20\nsmith 5", {"okafor": 20, "smith": 5}),
        ("okafor:20\nApollo 13:5", {"okafor": 20, "Apollo 13": 5}),
        ("okafor: 20\nsmith = 5", {"okafor": 20, "smith": 5}),
        ("okafor,2,5\nApollo 13,5", {"okafor": 2.5, "Apollo 13": 5}),
        ("okafor, 20\nApollo 13, 5", {"okafor": 20, "Apollo 13": 5}),
        ("Apollo 13\t5\nRoute 66\t3", {"Apollo 13": 5, "Route 66": 3}),
        ("Apollo 13\nOkafor", {"Apollo 13": USUAL, "Okafor": USUAL}),
        ("Apollo 13\nOkafor, 20", {"Apollo 13": USUAL, "Okafor": 20}),
        ('"Apollo 13"\n"Route 66"', {"Apollo 13": USUAL, "Route 66": USUAL}),
        ("John 3:16\nMark 4:2", {"John 3:16": USUAL, "Mark 4:2": USUAL}),
        ("keyword boost\nB12", {"keyword boost": USUAL, "B12": USUAL}),
        ("# names\nokafor 20\n#\n## tags\n#metoo 5", {"okafor": 20, "#metoo": 5}),
        ('Phrase\r\nokafor\r\n"smith, john"', {"okafor": USUAL, "smith, john": USUAL}),
        ("phrase;note\nokafor;a friend\nApollo 13;\n;\n;\n;", {"okafor": USUAL, "Apollo 13": USUAL}),
        (',phrase\n0,okafor\n1,"smith, john"', {"okafor": USUAL, "smith, john": USUAL}),
        ("okafor\nterm", {"okafor": USUAL, "term": USUAL}),
        ("term,5\nokafor,2", {"term": 5, "okafor": 2}),
        ('["Apollo 13", "okafor"]', {"Apollo 13": USUAL, "okafor": USUAL}),
        ('{\n "Apollo 13": 5,\n "okafor": -2.5\n}', {"Apollo 13": 5, "okafor": -2.5}),
        ('{"phrase": "Apollo 13"}\n{"phrase": "okafor", "boost": 3}', {"Apollo 13": USUAL, "okafor": 3}),
        ('{"weight": 3, "phrase": "okafor"}', {"okafor": 3}),
        ('```json\n["Apollo 13", "okafor"]\n```', {"Apollo 13": USUAL, "okafor": USUAL}),
        ('// names\n{"Apollo 13": 5, "okafor": 2}', {"Apollo 13": 5, "okafor": 2}),
        ('/* names */\n[{"phrase": "okafor", "weight": 3}]', {"okafor": 3}),
        ('[["Apollo 13", 5], "okafor"]', {"Apollo 13": 5, "okafor": USUAL}),
        ('{"word": 5}', {"word": 5}),
        ("```\n// names\nHotwords\nApollo 13\nokafor\n```", {"Apollo 13": USUAL, "okafor": USUAL}),
        ("phrase,weight\nokafor,5\nsmith,3\nTotal,8", {"okafor": 5, "smith": 3}),
        ("Shell,5\nEni,3\nTotal,5", {"Shell": 5, "Eni": 3, "Total": 5}),
        ('{"Apollo 13": "5", "okafor": null}', {"Apollo 13": 5, "okafor": USUAL}),
        ("", {}),
    ],
)
def test_a_last_number_is_a_weight_if_every_line_has_one(here, content, expected):
    assert read_hotwords(here("h", content)) == expected


def test_a_last_number_that_is_too_large_for_a_weight(here):
    with pytest.raises(ForewordError, match=r"the 2000 after 'Windows' is past the limit .* in double quotes"):
        read_hotwords(here("h", "Apollo 13\nWindows 2000"))


def test_the_weight_is_not_spoken(here):
    frames = spoken_letters("call okafor", "call okafer")
    assert Decoder(LETTERS, None, hotwords=here("h", "okafor 20\n")).decode(frames).text == "call okafor"
    assert read_hotwords(["Apollo 13"]) == {"Apollo 13": default_weight(1)}


@may_warn(FALLBACK)
@pytest.mark.parametrize(("steps", "said"), [("numbers:de", "gleis acht"), ("lower", "gleis eight")])
def test_numbers_are_spelt_in_the_models_language(steps, said):
    lm = train_lines("der zug kommt", "der zug geht", normalize=steps)
    labels = [label for label in LETTERS if not label.isdigit()]
    frames = spoken_letters(said, said[:-1] + "d", labels)
    assert Decoder(labels, lm, weight=0).decode(frames).text != said
    assert Decoder(labels, lm, weight=0, hotwords=["Gleis 8"]).decode(frames).text == said
