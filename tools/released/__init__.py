"""Records what version 0.2.0 offers and writes, for the tests in tests/released."""
