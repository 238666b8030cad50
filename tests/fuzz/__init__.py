"""Random models under random passes, with verification off and LiteRT as the oracle."""
