"""Define the errors that are reported to the user, each as one sentence."""


class MislensError(Exception):
    """The input or the environment has a fault that the user can correct."""


class InputError(MislensError):
    """An input is invalid. The message names `source`, the 1-based `line` if given, and `cause`."""

    def __init__(self, source: object, cause: str, line: int | None = None) -> None:
        location = source if line is None else f"{source}, line {line}"
        super().__init__(f"{location}: {cause}")


class AssemblyError(InputError):
    """The genome assembly is unknown or unsupported, or the evidence for it conflicts."""


class OutputError(MislensError):
    """An output can't be written as requested."""


class VariantError(InputError):
    """A variant can't be parsed, isn't in the reference, or isn't missense."""
