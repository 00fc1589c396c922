"""The floor: the model's chunks as AG-UI events, with no prompt, tools, storage or sign-in."""

import json

import httpx2
import uvicorn
from ag_ui import core as ag
from ag_ui.encoder import EventEncoder
from given import MODEL_URL, UVICORN
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

http = httpx2.AsyncClient(timeout=None, limits=httpx2.Limits(max_connections=None))


async def agui(request):
    sent = ag.RunAgentInput.model_validate_json(await request.body())
    return StreamingResponse(events(sent), media_type="text/event-stream")


async def events(sent):
    encode, ids = EventEncoder().encode, {"thread_id": sent.thread_id, "run_id": sent.run_id}
    yield encode(ag.RunStartedEvent(**ids))
    yield encode(ag.TextMessageStartEvent(message_id=sent.run_id, role="assistant"))
    messages = [{"role": message.role, "content": message.content} for message in sent.messages]
    body = {"model": "scripted", "stream": True, "messages": messages}
    async with http.stream("POST", f"{MODEL_URL}/chat/completions", json=body) as response:
        async for line in response.aiter_lines():
            choices = json.loads(line[5:])["choices"] if line.startswith("data: {") else []
            if text := choices and choices[0]["delta"].get("content"):
                yield encode(ag.TextMessageContentEvent(message_id=sent.run_id, delta=text))
    yield encode(ag.TextMessageEndEvent(message_id=sent.run_id))
    yield encode(ag.RunFinishedEvent(**ids))


uvicorn.run(Starlette(routes=[Route("/agui", agui, methods=["POST"])]), **UVICORN)
