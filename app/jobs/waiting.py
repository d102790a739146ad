"""Waiting in line for as long as the client does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request


@contextlib.asynccontextmanager
async def in_turn(seats: asyncio.Semaphore, request: Request) -> AsyncIterator[None]:
    """Hold one of `seats`. Raises ClientDisconnect if the client leaves first. The request's body must be read."""
    seated, left = asyncio.create_task(seats.acquire()), asyncio.create_task(_until_gone(request))
    try:
        await asyncio.wait((seated, left), return_when=asyncio.FIRST_COMPLETED)
        if left.done():
            raise ClientDisconnect
        yield
    finally:
        left.cancel()
        if not seated.cancel():
            seats.release()


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
