"""BoxBoost: boosting of single boxes under a bounded loss on their certified margin."""
