"""Words for the failures that an admin meets when connecting the bot: the cause, then the fix."""

from sqlalchemy.exc import DBAPIError

from backsoon.adapters.slack.api import SlackError

TOKEN_PLACES = {
    "SLACK_BOT_TOKEN": "Install the app, and copy the Bot User OAuth Token from OAuth & Permissions.",
    "SLACK_APP_TOKEN": "Turn on Socket Mode, and generate an app-level token with the scope connections:write.",
}
BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "missing_scope",
    "not_allowed_token_type",
    "link_disabled",
}


def slack_trouble(error: SlackError, variable: str) -> str:
    if error.code in BAD_TOKEN:
        return f"Slack refused {variable} ({error.code}). {TOKEN_PLACES[variable]}"
    if error.code == "too_many_websockets":
        return "The app has as many open sockets as Slack allows. Stop a worker, or use HTTP mode."
    return f"Slack did not answer ({error.code}). Check the network and SLACK_API_URL, then try again."


def database_trouble(error: DBAPIError | OSError) -> str:
    cause = str(error.orig if isinstance(error, DBAPIError) else error).strip().splitlines()[0].rstrip(".")
    return f"Cannot use the database: {cause}. Check BACKSOON_DATABASE_URL, and that this user may write there."
