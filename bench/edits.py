"""Small random edits to a SaC program, most of which leave it valid and change what it computes."""

import random
import re

TYPES = {"bool", "double", "float", "int", "long", "uint"}
LOOP = r"for \(\w+ =[^\n{]*?(?:\+\+|--)\)"
# Each is no greater than the subscript `#`, but for the other index `@`.
SUBSCRIPTS = ["(#) / 2", "(#) % 3", "(#) / 2 * 2", "min(#, 4)", "min(#, @)", "max(# - 1, 0)", "0", "1", "@", "@"]
CONDITIONS = ["# != @", "# % 2 == 0", "(# + @) % 3 != 1", "# > 2", "# <= @", "# == 1"]
# A pattern, and what may replace one match of it. `#` and `@` stand for two indices.
REWRITES = {
    r"for \((\w+) = ([^;]+);": [rf"for (\1 = {start};" for start in [r"\2 + 1", "0", "1", r"max(\2, @)"]],
    r"; (\w+) <=? ([^;]+);": [rf"; \1 < {end};" for end in [r"\2 - 1", r"\2 + 1", r"\2", r"min(\2, @)", r"(\2) / 2"]],
    r"(\w+)\+\+\)": [r"\1 += 2)", r"\1 += 3)"],
    r"for \((\w+) = ([^;]+); \w+ < ([^;]+); \w+\+\+\)": [r"for (\1 = \3 - 1; \1 >= \2; \1--)"],
    rf"({LOOP})(\s*)({LOOP})": [r"\3\2\1"],
    r"\] [-+*/]?= ": ["] = ", "] += ", "] -= ", "] *= "],
    r"\w+(\[[^\]]*\])? [-+*/]?= [^;{}]*;(?=\n)": [rf"{{ if ({condition}) \g<0> }}" for condition in CONDITIONS],
    r"\n( +[^\n{}]*;)\n( +[^\n{}]*;)(?=\n)": [r"\n\2\n\1", r"\n\1\n\2\n\1", r"\n\2"],
    r" [<>]=? (?=\w)": [" < ", " <= ", " > ", " >= ", " != ", " == "],
    r"\b(?:min|max)(val)?\(": [r"min\1(", r"max\1("],
    r"(?<=[\[ ,(])-?[0-3](?=[\],:) ])": ["0", "1", "2", "3", "-1"],
    r"(?<=\w)\[(\w), ?(\w)\]": [r"[\2,\1]"],
}


def indices_of(code: str) -> list[str]:
    generators = " ".join(re.findall(r"\[([\w, ]+)\] *(?:->|<)", code))
    return sorted({*re.findall(r"for \((\w+) =", code), *re.findall(r"\b[a-z]\w?\b", generators)}) or ["i"]


def rewrite(chance: random.Random, code: str) -> str:
    pattern = chance.choice(list(REWRITES))
    if not (matches := list(re.finditer(pattern, code))):
        return code
    match, indices = chance.choice(matches), indices_of(code)
    new = chance.choice(REWRITES[pattern]).replace("#", chance.choice(indices)).replace("@", chance.choice(indices))
    return code[: match.start()] + match.expand(new) + code[match.end() :]


def change_subscript(chance: random.Random, code: str) -> str:
    """Gives some arrays another subscript, in most places where they have one that is an index and an offset."""
    indices = indices_of(code)
    selection = re.compile(r"(\w+)\[([^\[\]]*)\]")
    is_index = re.compile(rf"(?:{'|'.join(indices)})(?: [-+] \w+)?").fullmatch
    found = [(name, at.strip()) for name, inside in selection.findall(code) for at in inside.split(",")]
    if not (found := [(name, at) for name, at in found if name not in TYPES and is_index(at)]):
        return code
    first, old = chance.choice(found)
    arrays = {first, *(name for name, _ in found if chance.random() < 0.2)}
    new = chance.choice(SUBSCRIPTS).replace("#", old).replace("@", chance.choice(indices))
    share = chance.choice([0.3, 0.7, 1])

    def changed(match: re.Match[str]) -> str:
        if match[1] not in arrays or chance.random() > share:
            return match[0]
        return f"{match[1]}[{','.join(new if at.strip() == old else at for at in match[2].split(','))}]"

    return selection.sub(changed, code)


def change_array(chance: random.Random, code: str) -> str:
    if not (names := [match for match in re.finditer(r"\w+(?=\[)", code) if match[0] not in TYPES]):
        return code
    old, new = chance.choices(names, k=2)
    return code[: old.start()] + new[0] + code[old.end() :]


def edit(chance: random.Random, code: str) -> str:
    return chance.choices([change_subscript, rewrite, change_array], weights=[6, 12, 1])[0](chance, code)
