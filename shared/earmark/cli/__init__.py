"""The `earmark` command. A command's module is loaded only when it is run."""
