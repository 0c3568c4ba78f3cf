"""The shapes of requests and replies. Only pydantic and the core are imported, so clients can use them."""
