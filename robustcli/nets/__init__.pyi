from .checkpoint import load_model as load_model
from .evaluation import evaluate as evaluate
from .losses import mce_loss as mce_loss
from .recipe import Recipe as Recipe
from .training import train as train

def require_torch() -> None: ...
