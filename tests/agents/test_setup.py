import pytest

from steplens.agent_core.setup import Setup
from steplens.tracing.errors import SteplensError


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"temprature": 1}, "did you mean temperature"),
        ({"temperature": 3}, "temperature"),
        ({"model": "gpt-4o"}, "openai:NAME"),
        ({"model": "ollama:"}, "ollama:NAME"),
        ({"style": "plan"}, "style"),
        ({"base_url": "localhost:80"}, "web address"),
        ({"tools": "tools.py"}, "FILE.py:NAME"),
        ({"tools": "absent.py:TOOLS"}, "no file"),
        ({"prompt_file": "absent.txt"}, "Cannot read"),
    ],
)
def test_bad_settings_are_named(changes, said, tmp_path):
    with pytest.raises(SteplensError, match=said):
        Setup().changed(changes, tmp_path)


@pytest.mark.parametrize("key", ["tools", "agent", "prompt_file", "api_key_env"])
def test_a_page_cannot_name_code_files_or_keys(key):
    with pytest.raises(SteplensError, match="only on the command line"):
        Setup().changed({key: "x.py:X"})


def test_what_is_shared_holds_no_code_path_key_name_or_password():
    setup = Setup(model="openai:x", base_url="http://me:pw@host/v1", api_key_env="KEY", tools="/t.py:T")
    assert setup.shareable() == {"model": "openai:x", "base_url": "http://host/v1"}


@pytest.mark.parametrize(
    ("changes", "keeps_key"),
    [
        ({"model": "openai:y"}, True),
        ({"model": "ollama:y"}, False),
        ({"base_url": "http://other/v1"}, False),
        ({"base_url": None}, False),
    ],
)
def test_the_key_does_not_follow_to_another_provider_or_address(changes, keeps_key):
    changed = Setup(model="openai:x", base_url="http://host/v1", api_key_env="KEY").changed(changes)
    assert (changed.api_key_env == "KEY") == keeps_key


def test_a_prompt_file_as_windows_saves_it(tmp_path):
    (tmp_path / "p.txt").write_bytes("\ufeff你好\r\nBe brief.\r\n".encode())
    assert Setup().changed({"prompt_file": "p.txt"}, tmp_path).prompt == "你好\nBe brief."


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_a_prompt_file_in_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "p.txt").write_bytes("Hello 你好".encode(encoding))
    with pytest.raises(SteplensError, match="save it as UTF-8"):
        Setup().changed({"prompt_file": "p.txt"}, tmp_path)
