"""Chat, questions and notices over Telegram. `api` and `messages` are imported only once a token is set."""
