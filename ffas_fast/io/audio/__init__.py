"""Audio files: finding them and decoding them."""
