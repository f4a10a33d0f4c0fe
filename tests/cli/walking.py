import click


def every_command(group, prefix=""):
    """Each command that can be run, by its full name."""
    context, found = click.Context(group), {}
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            found |= every_command(command, f"{prefix}{name} ")
        else:
            found[prefix + name] = command
    return found
