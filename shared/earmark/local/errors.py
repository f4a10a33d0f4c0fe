class StackError(Exception):
    """The local stack could not start, or could not do what it was asked."""


class FunctionError(StackError):
    """An invocation raised, crashed or ran out of time."""
