"""Agno's AgentOS with its AG-UI interface, keeping sessions in SQLite."""

import uvicorn
from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.interfaces.agui import AGUI
from given import MODEL_URL, TOOLS, UVICORN

agent = Agent(
    model=OpenAIChat(id="scripted", base_url=MODEL_URL),
    db=SqliteDb(db_file="agno.db"),
    add_history_to_context=True,
    tools=TOOLS,
    telemetry=False,
)
uvicorn.run(AgentOS(agents=[agent], interfaces=[AGUI(agent=agent)], telemetry=False).get_app(), **UVICORN)
