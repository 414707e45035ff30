"""The speed benchmark: our training against a plain PyG loop."""
