import re

import pytest

from backsoon.bot.settings import Settings, load_settings, parse_settings, variable_for
from backsoon.policies.types import Feature, Refused
from tests.support.settings_page import PAGE, current_page

CLEAN = """\
# Café team
SLACK_BOT_TOKEN=xoxb-made-up
BACKSOON_FEATURES=reentry,delivery
BACKSOON_ADMINS=U01,U02
BACKSOON_DAILY_BUDGET_USD=7.5
"""
SAVED = {
    "clean": CLEAN.encode(),
    "notepad": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "windows ansi": CLEAN.encode("cp1252"),
    "shell script": b"""export SLACK_BOT_TOKEN="xoxb-made-up"\n\n  BACKSOON_FEATURES = 'Reentry, delivery,'
BACKSOON_ADMINS="U01 U02"  # on call\nBACKSOON_PORT=\nOTHER_TOOL=1\nBACKSOON_DAILY_BUDGET_USD=7.5 """,
}


def load(tmp_path, content, **environ):
    (tmp_path / ".env").write_bytes(content)
    return load_settings(tmp_path / ".env", environ)


@pytest.mark.parametrize("form", SAVED)
def test_an_env_file_works_as_people_save_it(tmp_path, form):
    assert dict(load(tmp_path, SAVED[form])) == dict(
        Settings(
            slack_bot_token="xoxb-made-up",
            features={Feature.REENTRY, Feature.DELIVERY},
            admins=("U01", "U02"),
            daily_budget_usd=7.5,
        )
    )


def test_the_environment_wins_over_the_file_even_when_empty(tmp_path):
    settings = load(tmp_path, SAVED["clean"], BACKSOON_FEATURES="", BACKSOON_ADMINS="U09", BACKSOON_SERVICE_HOST="x")
    assert (settings.features, settings.admins, settings.daily_budget_usd) == (frozenset(), ("U09",), 7.5)


def test_settings_built_from_values_read_neither_environment_nor_file(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(CLEAN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up")
    monkeypatch.setenv("BACKSOON_TRUST_AFTER", "9")
    assert (Settings().secrets, Settings().trust_after) == ((), 3)
    assert parse_settings({}) == Settings()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("BACKSOON_TRUST_AFTER=three", "BACKSOON_TRUST_AFTER is wrong: it should be a valid integer"),
        ("BACKSOON_DAILY_BUDGET_USD=inf", "BACKSOON_DAILY_BUDGET_USD is wrong"),
        ("BACKSOON_FEATURES=reentry,delivry", "BACKSOON_FEATURES is wrong: 'delivry' is not a feature"),
        ("BACKSOON_APPROVERS=@approver", "BACKSOON_APPROVERS is wrong: '@approver' is not a user id"),
        ("SLACK_BOT_TOKEN=xapp-hunter2", "SLACK_BOT_TOKEN is wrong: it should start with xoxb-"),
        ("ANTHROPIC_API_KEY=\u201csk-hunter2\u201d", "ANTHROPIC_API_KEY is wrong: it holds a space or a typographic"),
        ("SLACK_API_URL=slack.com", "SLACK_API_URL is wrong"),
        ("BACKSOON_DATABASE_URL=mysql://u:hunter2@h/d", "BACKSOON_DATABASE_URL is wrong"),
        ("BACKSOON_DATABASE_URL=postgresql://u:hunter2/x@h/d", "its port is not a number"),
        ("BACKSOON_DAILY_BUDGET=5", "The nearest is BACKSOON_DAILY_BUDGET_USD"),
        ("A=1\n\nxoxb-hunter2", "line 3: write NAME=value"),
        ('SLACK_BOT_TOKEN="xoxb-hunter2', "line 1: write NAME=value"),
        ("#" * 1_000_001, "larger than 1,000,000 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_setting_gets_one_line_that_names_it_and_shows_no_secret(tmp_path, line, complaint):
    with pytest.raises(Refused) as refusal:
        load(tmp_path, line.encode())
    assert complaint in str(refusal.value)
    assert "\n" not in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_serving_names_each_missing_credential():
    with pytest.raises(Refused, match=r"SLACK_BOT_TOKEN, SLACK_APP_TOKEN .*, ANTHROPIC_API_KEY"):
        Settings().require_credentials()
    http_mode = {"slack_bot_token": "xoxb-1", "slack_signing_secret": "signing", "anthropic_api_key": "key"}
    assert Settings(**http_mode).missing() == ["BACKSOON_PORT (for HTTP mode)"]
    assert Settings(**http_mode, port=3000).missing() == []


def test_the_database_url_is_always_resolved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Settings().sqlite_path.name == "backsoon.db" and Settings().sqlite_path.is_absolute()
    assert Settings(database_url="sqlite:///bot.db").sqlite_path == tmp_path / "bot.db"
    postgres = Settings(database_url="postgres://bot@db/bot")
    assert (postgres.database_url, postgres.sqlite_path) == ("postgresql+psycopg://bot@db/bot", None)


def test_secrets_cover_tokens_and_passwords_but_not_a_plain_word():
    settings = Settings(slack_bot_token="xoxb-1", database_url="postgresql://bot:p%40ss-w0rd@db/bot")
    assert settings.secrets == ("xoxb-1", "p%40ss-w0rd", "p@ss-w0rd")
    assert not any(secret in repr(settings) for secret in settings.secrets)
    assert "backsoon" not in Settings(database_url="postgresql://bot:backsoon@db/bot").secrets


def test_the_settings_page_gives_every_setting_as_the_code_has_it():
    assert all(field.description for field in Settings.model_fields.values())
    assert PAGE.read_text() == current_page(), "run: python -m tests.support.settings_page"


def test_the_docs_name_no_setting_that_does_not_exist():
    known = {variable_for(field) for field in Settings.model_fields}
    root = PAGE.parents[1]
    for page in [root / "README.md", root / ".env.example", *PAGE.parent.glob("*.md")]:
        assert set(re.findall(r"BACKSOON_[A-Z_]+", page.read_text())) <= known, page.name
