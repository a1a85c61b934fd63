"""What the compiled hot loops share: their decorator, their cache and access to raw bytes."""
