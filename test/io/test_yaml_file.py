import pytest

from grasp_models.errors import ConfigError
from grasp_models.io.yaml_file import parse_yaml, read_yaml

DOUBLING = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))


def test_a_file_of_90000_keys_is_read_and_its_last_repeat_found(tmp_path):
    (path := tmp_path / "many.yaml").write_text("".join(f"k{n}: 1\n" for n in range(90_000)) + "k7: 2\n")
    with pytest.raises(ConfigError, match="line 90001: k7 is given twice"):
        read_yaml(path)


@pytest.mark.parametrize(
    "text",
    ["[" * 200_000, "{a: " * 5000, "- " * 5000 + "1", "a: &a [*a]", DOUBLING, CHAIN],
    ids=["lists", "mappings", "blocks", "cycle", "doubling", "chain"],
)
def test_what_is_too_deep_or_multiplies_is_refused_with_the_limit(text):
    with pytest.raises(ConfigError, match=r"robot, line \d+: (over the limit of 50 levels|.* nesting depth)"):
        parse_yaml("robot", text)


def test_ordinary_aliases_and_merges_are_read():
    assert parse_yaml("robot", "a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"] == {"p": 1, "q": 3}


@pytest.mark.parametrize("text", ["a: 2024-13-45", "{[1]: 2}", "a: *b", b"a: \xff"])
def test_what_cannot_be_loaded_gets_one_line(text):
    with pytest.raises(ConfigError, match=r"\Arobot[^\n]+\Z"):
        parse_yaml("robot", text)
