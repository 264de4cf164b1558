"""What the package raises."""


class CompileError(Exception):
    """The source cannot be compiled. The message is the compiler's."""


class CompileWarning(UserWarning):
    """The compiler's warnings about a source."""


class RunError(RuntimeError):
    """A check failed in SaC code. The message has its file, line and column, and the calls that led there."""


RunError.__module__ = CompileError.__module__ = CompileWarning.__module__ = "saccade"
