import os

import pytest
from hypothesis import HealthCheck, settings
from postgres_server import Server
from server import Provider

from transcript_hygiene import Store

# Before any SDK is imported: no telemetry, no credential look-ups, nothing fetched.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    MISTRAL_SDK_TELEMETRY="false",
    NO_PROXY="127.0.0.1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
)

pytest.register_assert_rewrite("audit", "checks")

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=250, derandomize=True, **common)
settings.register_profile("long", max_examples=10_000, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "sessions.db") as opened:
        yield opened


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="psycopg is in the postgres extra")
    if not os.environ.get("POSTGRES_BIN"):
        pytest.skip("POSTGRES_BIN does not name a folder with initdb and pg_ctl")
    with Server(os.environ["POSTGRES_BIN"]) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """The place of a new store, in each database."""
    return str(tmp_path / "any.db") if request.param == "sqlite" else request.getfixturevalue("postgres").new_url()


@pytest.fixture
def any_store(location):
    with Store(location) as opened:
        yield opened
