"""Random models whose every corner is a parameter, so that one compiled kernel serves many shapes."""

import itertools
import random
from dataclasses import dataclass, field

import numpy as np

from fuzzylang.model import shapes
from fuzzylang.model.norms import S_NORMS, T_NORMS

SMOOTH = tuple(kind for kind in shapes.SHAPES if kind not in shapes.STRAIGHT)
CONTINUOUS_T = tuple(norm for norm in T_NORMS if norm not in ("drastic", "nilpotent"))
CONTINUOUS_S = tuple(norm for norm in S_NORMS if norm not in ("drastic", "nilpotent"))


@dataclass(frozen=True)
class Recipe:
    input_shapes: tuple = shapes.STRAIGHT
    output_shapes: tuple = shapes.TRAPEZOIDAL  # Empty for a Sugeno output.
    terms: int = 3
    rules: int = 5
    ands: tuple = ("min",)
    ors: tuple = ("max",)
    thens: tuple = ("min",)
    input_options: str = ""
    output_options: str = ""
    chained: bool = False
    phrases: bool = False  # Comparisons and the like, empty cells in b, and OTHERWISE.
    likelihood: str = "normal(?)"
    tolerance: float = 1e-9  # Of the range, which is 10.
    # Round values make corners coincide and put rows on them. They would also sit on an operator's jump.
    ties: bool = True
    everywhere: bool = False  # Only what other formats have too.
    conclusions: tuple = ("",)  # Hedges for them, taken in turn.
    shift: int = 0  # How far the output's range and corners move to the left.
    # Further outputs, since a kernel takes longer to compile than to try. They share this one's inputs and ties.
    others: tuple = ()


@dataclass
class RandomModel:
    recipe: Recipe
    seed: int
    slots: list = field(default_factory=list)  # For each shape, its parameters' roles by name.

    def __post_init__(self):
        self.rng, self.turns = random.Random(self.seed), itertools.count()
        recipe, lines = self.recipe, []
        for name in ("a", "b"):
            lines.append(f"INPUT {name} IN [0, 10] {recipe.input_options}")
            lines += [f"TERM t{k} = {self.shape(recipe.input_shapes)}" for k in range(3)]
        outputs = [("y", "ab", recipe), ("z", "aby", recipe)][: 1 + recipe.chained]
        outputs += [(f"y{k}", "ab", other) for k, other in enumerate(recipe.others)]
        self.tolerances = np.array([10 * own.tolerance for _, _, own in outputs])
        for name, reads, recipe in outputs:
            lines.append(f"OUTPUT {name} IN [{-recipe.shift}, {10 - recipe.shift}] {recipe.output_options}")
            kinds = [kind for kind in recipe.output_shapes if kind != "singleton"]  # That is a Sugeno term.
            for k in range(recipe.terms):
                value = self.shape(kinds, recipe.shift) if kinds else self.sugeno_term(k)
                lines.append(f"TERM t{k} = {value}")
            lines += [self.rule(recipe, name, k, reads) for k in range(recipe.rules)]
            lines += self.last_rules(name) if recipe.phrases else []
            lines.append(f"LIKELIHOOD {name} ~ {recipe.likelihood}")
        self.text = "\n".join(lines + [f"PRIOR {', '.join(slot)} ~ uniform(-3, 13)" for slot in self.slots])

    def parameters(self, roles):
        slot = {f"p{len(self.slots)}_{k}": role for k, role in enumerate(roles)}
        self.slots.append(slot)
        return list(slot)

    def shape(self, kinds, shift=0):
        kind = kinds[(len(self.slots) + self.seed) % len(kinds)]
        names = self.parameters(shapes.roles(kind, 8).values())
        if shift:
            names = [f"{name} - {shift}" if role == shapes.CORNER else name for name, role in self.slots[-1].items()]
        if kind == "points":
            names = [f"({x}, {degree})" for x, degree in zip(names[::2], names[1::2], strict=True)]
        return f"{kind}({', '.join(names)})"

    def sugeno_term(self, k):
        p, q = self.parameters([shapes.CENTRE] * 2)
        if self.recipe.phrases:  # No arithmetic may read b.
            return f"{p} * a + {q}"
        forms = [f"{p} + {q}", f"{p} * a - b / (20 + {q})", f"-{p}^2 + max(a, b, {q}) * sqrt(abs(b - a))"]
        forms += [
            f"log(1 + a) * {p} - (exp(-b) - min({q}, 2^-a))",
            f"sin(a * {p}) + cos(b) * tan(a / 9) + asin(a / 11) * acos(b / 11) - atan({q} - b) * atan2(a - 5, b - {q})",
            f"sinh(a / 5) * cosh(b / 5) + tanh(a - {p}) + asinh(b - {q}) * acosh(1 + a) - atanh(b / 11)",
            f"floor(a - {p}) + sign(b - {q}) * fmod(a - 5, 1 + {p})",
        ]
        return forms[(k + self.recipe.terms + self.seed) % len(forms)]

    def hedge(self):
        steep = [] if self.recipe.ties else ["SOMEWHAT", "SELDOM"]  # At 0, they magnify rounding.
        own = [] if self.recipe.everywhere else ["EXTREMELY", "POWER(1.5)", "SCALED(0.7)"]
        return self.rng.choice(["VERY", "INDEED", *steep, *own])

    def condition(self, reads, depth):
        if depth == 0 or self.rng.random() < 0.3:
            hedge = self.rng.choice(["", "", "", "NOT", self.hedge(), self.hedge(), f"NOT {self.hedge()}"])
            name = self.rng.choice(reads)
            if self.recipe.phrases and name in "ab" and self.rng.random() < 0.6:
                return self.phrase(name, hedge)
            return f"{name} IS {hedge} t{self.rng.randrange(3)}"
        parts = [self.condition(reads, depth - 1) for _ in range(self.rng.choice([2, 2, 3]))]
        around = self.rng.choice(["", "", "NOT", "" if self.recipe.everywhere else self.hedge()])
        return f"{around} ({self.rng.choice([' AND ', ' OR ']).join(parts)})"

    def phrase(self, name, hedge):
        kind = [*shapes.PHRASES, "one of"][next(self.turns) % 8]
        if kind in ("missing", "one of"):
            return f"b IS {hedge} MISSING" if kind == "missing" else f"{name} IS {hedge} ONE OF (t0, t2)"
        values = self.parameters(shapes.PHRASES[kind].values())
        if kind.isalpha():
            return f"{name} IS {hedge} {kind} {(' AND ' if kind == 'between' else ' WITHIN ').join(values)}"
        return f"{name} {kind} {values[0]}"

    def last_rules(self, output):
        conclusions = ["t1"] * 2 if self.recipe.output_shapes else ["?", "2.5"]
        return [
            f"IF b IS MISSING THEN {output} IS {conclusions[0]} WITH 0.5",
            f"OTHERWISE {output} IS {conclusions[1]} WITH ?",
        ]

    def rule(self, recipe, output, k, reads):
        pick, term = self.rng.choice, f"{recipe.conclusions[k % len(recipe.conclusions)]} t{k % recipe.terms}"
        uses = f"USE {pick(recipe.ands)} FOR AND\nUSE {pick(recipe.ors)} FOR OR\nUSE {pick(recipe.thens)} FOR THEN\n"
        maybe, weight = pick(["", "", "", "MAYBE "]), pick(["", "", " WITH 0.5", " WITH ?"])
        return f"{uses}{maybe}IF {self.condition(reads, 2)} THEN {output} IS {term}{weight}"

    def theta(self, kernel, rng):
        values = dict(
            zip(kernel.parameters, kernel.prior_transform(rng.uniform(0.05, 0.95, len(kernel.parameters))), strict=True)
        )
        values |= self.shapes(rng)
        return {name: float(values[name]) for name in kernel.parameters}

    def shapes(self, rng):
        values = {}
        for slot in self.slots:
            on_lattice = self.recipe.ties and rng.random() < 0.5
            places = rng.integers(-1, 7, 4) * 2.0 if on_lattice else rng.uniform(-2, 12, 4)
            corners = iter(np.sort(places[: list(slot.values()).count(shapes.CORNER)]))
            for k, (name, role) in enumerate(slot.items()):
                values[name] = {
                    shapes.CORNER: lambda corners=corners: next(corners),
                    shapes.END: lambda k=k, places=places: places[k] + k,
                    shapes.CENTRE: lambda k=k, places=places: np.clip(places[k], 0, 10),
                    shapes.WIDTH: lambda: 10 ** rng.uniform(-0.5, 0.7),
                    shapes.POSITIVE: lambda: rng.uniform(0.5, 4),
                    shapes.DEGREE: lambda: rng.choice([0.0, 1.0, rng.random()]),
                    shapes.FREE: lambda: rng.choice([-1, 1]) * rng.uniform(0.3, 1.5),
                }[role]()
        return values

    def inputs(self, rows, rng):
        x = rng.uniform(0, 10, (rows, 2))
        if self.recipe.ties:
            x = np.where(rng.random((rows, 2)) < 0.4, np.round(x / 2) * 2, x)
        if self.recipe.phrases:
            x[rng.random(rows) < 0.3, 1] = np.nan
        return x * 1.4 - 2 if "CLAMP" in self.recipe.input_options else x
