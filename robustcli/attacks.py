"""The registry of attacks on networks. It is plain data, so that records, reports and `--help` do without torch."""

from typing import NamedTuple

FEWEST_CLASSES_FOR_DLR = 4  # with fewer, AutoAttack cannot be the standard one
NOT_STANDARD = "With so few classes this is not the standard AutoAttack: its targeted part uses the margin loss."


class GradientAttack(NamedTuple):
    """An attack that climbs a loss within the box. Adding one is adding a row."""

    title: str
    loss: str  # a function of `logits` and `y` in `nets.losses`
    steps: int
    step: float = 0.25  # as a share of ε
    random: bool = True


GRADIENT_ATTACKS = {
    "fgsm": GradientAttack("FGSM", "rivals_odds", 1, step=1.0, random=False),
    "cw": GradientAttack("CW", "margin", 100),
    "pgd20": GradientAttack("PGD-20", "rivals_odds", 20),
    "pgd100": GradientAttack("PGD-100", "rivals_odds", 100),
    "scaled": GradientAttack("Scaled", "scaled_odds", 20),
}
TITLES = {name: attack.title for name, attack in GRADIENT_ATTACKS.items()} | {"autoattack": "AutoAttack"}
ATTACKS = tuple(TITLES)
