"""LiteRT in a child process. The child imports this package, so it imports nothing itself."""
