"""LangGraph's agent behind ag-ui-langgraph with raw events off, keeping checkpoints in SQLite."""

import uvicorn
import uvloop
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from given import MODEL_URL, TOOLS, UVICORN
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def main():
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        graph = create_agent(ChatOpenAI(model="scripted", base_url=MODEL_URL), TOOLS, checkpointer=saver)
        app = FastAPI()
        agent = LangGraphAgent(name="agent", graph=graph, emit_raw_events=False)
        add_langgraph_fastapi_endpoint(app, agent, "/agui")
        await uvicorn.Server(uvicorn.Config(app, **UVICORN)).serve()


uvloop.run(main())
