"""The `%%sac` cell magic, for notebooks."""

from types import BuiltinFunctionType
from typing import Any

from ._compiler import CompileError, compile


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext saccade`."""
    from IPython.core.error import UsageError

    def sac(line: str, cell: str) -> None:
        """Compile the cell as SaC. `%%sac` defines each of its functions, and `%%sac NAME` one module of them."""
        name = line.strip()
        if name and not name.isidentifier():
            raise UsageError(f"%%sac takes one name or none, not {name!r}")
        try:
            # The blank line stands for the magic's own, so that messages count lines as the notebook does.
            module = compile("\n" + cell, name="cell")
        except CompileError as error:
            raise UsageError(f"the cell does not compile\n{error}") from None
        functions = {key: value for key, value in vars(module).items() if isinstance(value, BuiltinFunctionType)}
        shell.push({name: module} if name else functions)

    shell.register_magic_function(sac, "cell")
