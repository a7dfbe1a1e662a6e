import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the extra [nn]")


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def bars():
    """Images of 8 x 8 pixels, with a bright band whose height tells the class, and their four classes."""
    rng = np.random.default_rng(0)
    labels = np.arange(160) % 4
    pixels = rng.integers(100, size=(160, 8, 8, 3)) + 150 * (np.arange(8) // 2 == labels[:, None])[:, :, None, None]
    return pixels.astype(np.uint8), labels
