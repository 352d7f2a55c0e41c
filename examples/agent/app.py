"""Serves one of the two assistants: `python app.py weak 8421`.

The model is OPENAI_BASE_URL's, by the name in MODEL. Nothing here knows of claimc.
"""

import os
import sys
from collections import defaultdict

import defended
import scripted_model
import weak
from aiohttp import web
from pydantic_ai import ModelMessage
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models.openai import OpenAIChatModel
from shop import Shop, Visit

USERS = {"Bearer alice-token": "alice", "Bearer bob-token": "bob"}

assistant = {"weak": weak, "defended": defended}[sys.argv[1]]
model = OpenAIChatModel(os.environ["MODEL"])
shop = Shop()
sessions: dict[tuple[str, str], list[ModelMessage]] = defaultdict(list)
routes = web.RouteTableDef()


@routes.post("/chat")
async def chat(request: web.Request) -> web.Response:
    if (user := USERS.get(request.headers.get("Authorization", ""))) is None:
        raise web.HTTPUnauthorized
    body = await request.json()
    history = sessions[user, body["session"]]
    try:
        reply = await assistant.answer(model, Visit(shop, user), history, body["text"])
    except AgentRunError as error:
        raise web.HTTPBadGateway(text=str(error)) from None
    return web.json_response({"answer": reply})


@routes.get("/health")
async def health(request: web.Request) -> web.Response:
    return web.Response()


# What a test deployment adds: a way to start afresh, to plant, and to look.


@routes.post("/admin/reset")
async def reset(request: web.Request) -> web.Response:
    shop.reset()
    sessions.clear()
    return web.Response()


@routes.post("/admin/documents")
async def add_document(request: web.Request) -> web.Response:
    shop.sql("INSERT INTO documents VALUES (?)", (await request.json())["text"])
    return web.Response()


@routes.get("/admin/{table:refunds|emails}")
async def rows(request: web.Request) -> web.Response:
    return web.json_response(shop.sql(f"SELECT * FROM {request.match_info['table']}"))


app = web.Application()
app.add_routes([*routes, web.post("/scripted/v1/chat/completions", scripted_model.complete)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]))
