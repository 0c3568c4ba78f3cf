"""The HTTP surface: thin routes by subject, and the edge that every request crosses."""
