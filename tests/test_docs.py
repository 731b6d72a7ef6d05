"""The examples in the docs run, and the generated pages are current."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from transcript_hygiene.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pages_with("python")
def test_python_examples_run(page, provider, folder):
    if page.name == "integrations.md":
        for module in ("litellm", "langchain_anthropic", "pydantic_ai", "agents"):
            pytest.importorskip(module, reason=f"{module} is in the hosts extra")
    addresses = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL")
    keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    env = os.environ | dict.fromkeys(addresses, provider.url) | dict.fromkeys(keys, "dummy")
    program = "\n".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 400 not in provider.statuses


@pages_with("console")
def test_commands_print_what_is_shown(page, folder):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ hygiene (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            outcome = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
            assert outcome.exit_code in (0, 1) and outcome.output.startswith(shown), outcome.output


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts/write_docs.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/write_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.\w+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
