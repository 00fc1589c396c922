import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from willdo.core.errors import InvalidInput
from willdo.models.local import CHOICES, is_ready, model_path


@pytest.mark.parametrize(
    "typed",
    [
        " maker/model/File-Q4_K_M.gguf\r\n",
        "Maker/Model/file-q4_k_m.GGUF",
        "maker/model:File-Q4_K_M.gguf",
        "hf.co/maker/model/File-Q4_K_M.gguf",
        "https://huggingface.co/maker/model/blob/main/File-Q4_K_M.gguf",
        "https://huggingface.co/maker/model/resolve/main/File-Q4_K_M.gguf?download=true",
    ],
)
def test_a_name_means_the_same_however_it_was_pasted(typed, tmp_path):
    assert model_path(typed, tmp_path) == model_path("maker/model/File-Q4_K_M.gguf", tmp_path)


@pytest.mark.parametrize(
    "typed",
    ["", "qwen3:4b", "models/mine.gguf", "a/b/../../../c.gguf", "https://example.com/a/b", "hf.co/maker"],
)
def test_what_is_not_a_model_is_refused_with_the_forms_that_are(typed, tmp_path):
    with pytest.raises(InvalidInput, match="owner/name"):
        model_path(typed, tmp_path)


def test_each_number_of_bits_has_a_file_of_its_own(tmp_path):
    paths = [model_path(f"maker/model{end}", tmp_path) for end in ("", ":8bit", ":4bit", ":4-Bit")]
    assert [path.name for path in paths] == ["default.gguf", "8bit.gguf", "4bit.gguf", "4bit.gguf"]


@pytest.mark.parametrize("end", [":5bit", ":4"])
def test_other_bits_are_refused_with_those_that_there_are(end, tmp_path):
    with pytest.raises(InvalidInput, match="`:4bit` or `:8bit`"):
        model_path(f"maker/model{end}", tmp_path)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "..", ".", "", "b.gguf", "\\", "\0", "%2e"]), max_size=6))
def test_a_repositorys_file_is_always_kept_inside_the_folder(tmp_path_factory, parts):
    folder = tmp_path_factory.getbasetemp().resolve()
    try:
        path = model_path("/".join(["maker", *parts]), folder)
    except InvalidInput:
        return
    assert path.resolve().is_relative_to(folder / "maker")


def test_a_gguf_of_ones_own_is_used_where_it_is(tmp_path):
    own = tmp_path / "my model.gguf"
    assert not is_ready(str(own), tmp_path / "models")
    own.write_bytes(b"GGUF")
    assert is_ready(str(own), tmp_path / "models")
    assert model_path(str(own), tmp_path / "models") == own


def test_each_choice_has_a_place_of_its_own(tmp_path):
    assert len({model_path(choice.model, tmp_path) for choice in CHOICES}) == len(CHOICES)


def test_without_the_extra_the_package_imports_and_says_what_to_install(tmp_path):
    program = """
import asyncio, pathlib, sys
sys.modules.update(dict.fromkeys(["xllamacpp", "gguf", "numpy", "huggingface_hub"]))
from willdo.core.errors import Unavailable
from willdo.models.local import LocalEngine, fetch_model
here = pathlib.Path()
for use in fetch_model("maker/model", here), LocalEngine(here, log_path=here / "log").serving().__aenter__():
    try:
        asyncio.run(use)
    except Unavailable as error:
        print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.count("Install willdo with its `local` extra") == 2
