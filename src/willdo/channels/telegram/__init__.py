"""Chat, questions and notices over Telegram. Only `api` imports the library, and only once a token is set."""
