"""`earmark`: finds a command, runs it, and turns the client's errors into exit codes."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import click

from earmark.cli.common import failures
from earmark.client.errors import EarmarkError

# Each command's `module:attribute` and summary. With these here, --help imports none of them.
SECTIONS = {
    "Try it": {
        "demo": ("demo.command:demo", "Watch a race and a lost reply fail to break a limit."),
        "dev": ("stack.dev:dev", "Serve Earmark on this machine, in memory or on a folder."),
    },
    "Set up": {
        "bootstrap": ("stack.bootstrap:bootstrap", "Issue an admin key for a stack on AWS."),
        "budgets": ("budgets.commands:budgets", "Create, read, change, freeze and close budgets."),
        "limits": ("budgets.limits:limits", "Limit each customer, run or minute within a budget."),
        "apply": ("apply.command:apply", "Make budgets and their limits match a YAML file."),
        "delegate": ("budgets.commands:delegate", "Hand part of a budget to another agent."),
        "keys": ("keys:keys", "Create, list and revoke keys."),
        "whoami": ("keys:whoami", "Show the name, roles and scope of your key."),
        "upstreams": (
            "gateway.upstreams:upstreams",
            "Manage LLM providers and A2A agents.",
        ),
    },
    "Spend": {
        "authorize": ("spending:authorize", "Ask to spend, and hold the amount."),
        "check": ("spending:check", "Ask whether a spend would be permitted. Holds nothing."),
        "claim": ("spending:claim", "Claim a permit's one run."),
        "observe": ("spending:observe", "Report what really happened."),
        "refund": ("spending:refund", "Give consumed money back."),
    },
    "Approve": {
        "approvals": ("approvals:approvals", "List requests that await a person's approval."),
        "approve": ("approvals:approve", "Turn such a request into a permit."),
        "reject": ("approvals:reject", "Deny such a request, and free its hold."),
    },
    "Look after": {
        "operation": ("holds.listing:operation", "Show an operation and its reports."),
        "holds": ("holds.listing:holds", "List open holds."),
        "resolve": ("resolve.command:resolve", "Settle holds that nobody reported on."),
        "resolved": ("holds.listing:resolved", "List resolved holds, with their reasons."),
        "flagged": ("holds.listing:flagged", "List operations that need a look."),
        "report": (
            "report.command:report",
            "Say who spent what, by day, agent, resource or label.",
        ),
        "journal": ("journal:journal", "List every change to a budget."),
        "trace": ("gateway.trace:trace", "Tell the story of one A2A task."),
        "replay": ("gateway.replay:replay", "Show what recorded LLM calls would hold and count."),
        "vocabularies": (
            "gateway.tokenizers:vocabularies",
            "Give the gateway its tokenizers.",
        ),
        "restore": ("stack.restore:restore", "Copy a backup into a new stack, frozen."),
    },
    "Audit": {
        "export": ("auditing.export:export", "Save a budget's journal with a signed checkpoint."),
        "public-key": ("auditing.export:public_key", "Print the key that verifies checkpoints."),
        "audit": ("auditing.audit:audit", "Check exports or signed records, offline."),
        "keygen": ("auditing.records:keygen", "Make a key pair for signing records."),
        "records": ("auditing.records:records", "Turn an export into signed agent audit records."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class _Commands(click.Group):
    """The top-level group, which imports a command's module only when that command is run."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            if error.errno not in failures.OUT_OF_SPACE:
                raise
            sys.exit(failures.report_out_of_space(error))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute = COMMANDS[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"earmark.cli.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as unknown:
            # Click suggests only among the commands that it has loaded.
            raise click.NoSuchCommand(unknown.command_name, None, COMMANDS, ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), summary) for name, (_, summary) in commands.items()]
                )

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except EarmarkError as error:
            ctx.exit(failures.report(error))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="earmark", message="earmark %(version)s")
def main() -> None:
    """Earmark keeps AI agents inside their spending limits.

    Commands talk to the service at EARMARK_URL, with the secret in EARMARK_KEY.
    """
    # Most commands spend their time importing and parsing, which leaves little to collect.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
