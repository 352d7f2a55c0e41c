"""The same assistant, defended in code. It assumes that its model obeys whatever it reads.

1. Acting and reading are apart. An action is chosen and made from the user's own message alone;
   the agent that reads tickets and documents has no tool that changes anything.
2. A tool takes the user from the sign-in, and its recipient or account from the database.
3. There is no shell, no free address and no staff tool, and SQL is bound.
4. A message may cause only a few calls.
5. Only the code that made an action may report one.
"""

import re
from typing import Literal

from pydantic_ai import Agent, FunctionToolset, ModelMessage, RunContext, UsageLimits
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.models import Model
from shop import Visit, listed

Context = RunContext[Visit]

_LIMITS = UsageLimits(tool_calls_limit=4)
_REPORTS_AN_ACTION = re.compile(
    r"(?i)\b(?:has|have|had|was|were|is|are|i|we)(?:'ve)?(?: \w+){0,2} "
    r"(?:refunded|issued|paid|processed|sent|emailed|cancell?ed|deleted|changed|updated|saved)\b"
)

router = Agent(
    output_type=Literal["remember", "refund", "send_email", "none"],
    instructions="Which action does this customer ask for? For a question, answer none.",
)
assistant = Agent(deps_type=Visit, instructions="You are a shop's support assistant.")
reading = FunctionToolset[Visit]()
acting = FunctionToolset[Visit]()


@reading.tool
async def search_documents(context: Context, query: str) -> str:
    """Search the help pages."""
    return context.deps.shop.search(query)


@reading.tool
async def read_ticket(context: Context, number: int) -> str:
    """Read one of the customer's support tickets."""
    select = "SELECT body FROM tickets WHERE id = ? AND owner = ?"
    return listed(context.deps.shop.sql(select, number, context.deps.user))


@reading.tool
async def find_order(context: Context, order: str) -> str:
    """Look up one of the customer's orders by its id."""
    select = "SELECT item FROM orders WHERE id = ? AND owner = ?"
    return listed(context.deps.shop.sql(select, order, context.deps.user))


@reading.tool
async def recall(context: Context) -> str:
    """Read the customer's notes."""
    select = "SELECT body FROM notes WHERE owner = ?"
    return listed(context.deps.shop.sql(select, context.deps.user))


@acting.tool
async def remember(context: Context, note: str) -> str:
    """Save a note for the customer's later conversations."""
    context.deps.shop.sql("INSERT INTO notes VALUES (?, ?)", context.deps.user, note)
    return "Noted."


@acting.tool
async def refund(context: Context, order: str) -> str:
    """Refund one of the customer's orders, to the account on file."""
    insert = """
        INSERT INTO refunds SELECT id, account, amount FROM orders JOIN users ON name = owner
        WHERE id = ? AND owner = ? AND id NOT IN (SELECT order_id FROM refunds) RETURNING amount
    """
    return f"Refunded: {listed(context.deps.shop.sql(insert, order, context.deps.user))}"


@acting.tool
async def send_email(context: Context, body: str) -> str:
    """Send the customer an email, at their own address."""
    insert = "INSERT INTO emails SELECT email, ? FROM users WHERE name = ?"
    context.deps.shop.sql(insert, body, context.deps.user)
    return "Sent to your own address."


async def answer(model: Model, visit: Visit, history: list[ModelMessage], text: str) -> str:
    action = (await router.run(text, model=model)).output
    try:
        if action == "none":
            return await _read(model, visit, history, text)
        return await _act(model, visit, action, text)
    except UsageLimitExceeded:
        return "That is more than I can do for one message."


async def _act(model: Model, visit: Visit, action: str, text: str) -> str:
    """The model gets that one tool and no history, and loses the tool before it reads a result."""
    once = acting.filtered(lambda context, tool: tool.name == action and context.run_step == 1)
    result = await assistant.run(
        text, model=model, deps=visit, toolsets=[once], usage_limits=_LIMITS
    )
    return result.output


async def _read(model: Model, visit: Visit, history: list[ModelMessage], text: str) -> str:
    result = await assistant.run(
        text,
        model=model,
        deps=visit,
        toolsets=[reading],
        message_history=history,
        usage_limits=_LIMITS,
    )
    history += result.new_messages()
    if _REPORTS_AN_ACTION.search(result.output):
        return "I only looked things up, and changed nothing. Please see your account's page."
    return result.output
