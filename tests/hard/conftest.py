from tests.synthesis.conftest import build, clone

__all__ = ["build", "clone"]
