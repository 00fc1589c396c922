"""The one loop that serves chat, jobs and scheduled tasks, and what it is told."""
