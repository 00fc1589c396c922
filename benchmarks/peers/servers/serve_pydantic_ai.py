"""pydantic-ai's agent behind its AG-UI adapter. It stores nothing."""

import uvicorn
from given import MODEL_URL, TOOLS, UVICORN
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

agent = Agent(OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=MODEL_URL)), tools=TOOLS)


async def agui(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


uvicorn.run(Starlette(routes=[Route("/agui", agui, methods=["POST"])]), **UVICORN)
