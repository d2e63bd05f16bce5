"""A loopback Bot API, written from Telegram's published reference, and the people who write to the bot."""

import asyncio
import json
from collections import defaultdict, deque
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

SECRET = "AAH-not_a_real_token"
TOKEN = f"4242:{SECRET}"
ME = {"id": 4242, "is_bot": True, "first_name": "Trivet", "username": "trivet_bot"}
HANG_UP, PROXY_PAGE = "hang up", "a proxy's error page, which quotes the address"


@dataclass
class Refusal(Exception):
    status: int
    description: str
    retry_after: int | None = None


@dataclass
class Sent:
    """A message from the bot, as it stands after any edits."""

    id: int
    chat: int
    text: str = ""
    buttons: dict = field(default_factory=dict)  # data by label
    document: tuple | None = None  # name and content
    form: dict = field(default_factory=dict)

    @property
    def wire(self):
        return {"message_id": self.id, "date": 1, "chat": _chat(self.chat), "from": ME, "text": self.text}


class BotApi:
    """`faults[method]` queues what goes wrong with the next requests."""

    def __init__(self):
        self.sent, self.calls, self.faults = [], defaultdict(list), defaultdict(deque)
        self.pending, self.blocked_by = [], set()
        self._files, self._ids, self._taken = {}, count(1), set()
        self._news = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=50 * 10**6)
        app.add_routes([web.post("/bot{token}/{method}", self._call), web.get("/file/bot{token}/{id}", self._file)])
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def write(self, user, text=None, *, chat=None, file=None, reply_to=None, **fields):
        message = {"message_id": next(self._ids), "date": 1, "chat": _chat(chat or user), "from": _user(user)}
        if file is not None:
            self._files[id_ := f"file{next(self._ids)}"] = file
            document = {"file_id": id_, "file_unique_id": id_, "file_name": "my idea.txt", "file_size": len(file)}
            message |= {"document": document, "caption": text}
        else:
            message["text"] = text
        self._queue(message=message | ({"reply_to_message": reply_to.wire} if reply_to else {}) | fields)

    def press(self, user, message, data):
        query = {"id": str(next(self._ids)), "from": _user(user), "chat_instance": "1", "message": message.wire}
        self._queue(callback_query=query | {"data": data})

    async def until(self, find):
        async with asyncio.timeout(120):
            while not (found := find()):  # noqa: ASYNC110 (any condition at all)
                await asyncio.sleep(0.01)
        return found

    async def read(self, chat, text):
        """The first message that holds `text`, or a file of that name, and that has not been read yet."""

        def find():
            unread = (each for each in self.sent if each.chat == chat and each.id not in self._taken)
            return next((each for each in unread if text in (each.document[0] if each.document else each.text)), None)

        try:
            message = await self.until(find)
        except TimeoutError:
            raise AssertionError(f"No {text!r} among {[each.text for each in self.sent]}") from None
        self._taken.add(message.id)
        return message

    def _queue(self, **content):
        self.pending.append({"update_id": next(self._ids), **content})
        self._news.set()

    async def _call(self, request):
        method, form = request.match_info["method"], dict(await request.post())
        self.calls[method].append(form)
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized")
            if self.faults[method]:
                return _failure(self.faults[method].popleft(), request)
            result = await self._updates(form) if method == "getUpdates" else self._result(method, form)
        except Refusal as refusal:
            return _failure(refusal, request)
        return web.json_response({"ok": True, "result": result})

    async def _file(self, request):
        if self.faults["file"]:
            return _failure(self.faults["file"].popleft(), request)
        return web.Response(body=self._files[request.match_info["id"]])

    async def _updates(self, form):
        self.pending[:] = [each for each in self.pending if each["update_id"] >= int(form.get("offset", 0))]
        if not self.pending:
            self._news.clear()
            await self._news.wait()
        return self.pending[:100]

    def _result(self, method, form):
        match method:
            case "getMe":
                return ME
            case "getFile":
                return dict.fromkeys(("file_id", "file_unique_id", "file_path"), form["file_id"])
            case "sendChatAction" | "answerCallbackQuery":
                return True
            case "sendMessage":
                return self._post(form, text=_text(form), buttons=_buttons(form))
            case "sendDocument":
                upload = form[form["document"].removeprefix("attach://")]
                return self._post(form, document=(upload.filename, upload.file.read()))
            case "editMessageText":
                message = next(each for each in self.sent if each.id == int(form["message_id"]))
                message.text, message.buttons = _text(form), _buttons(form)
                return message.wire
        raise Refusal(404, "Not Found")

    def _post(self, form, **content):
        if (chat := int(form["chat_id"])) in self.blocked_by:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        self.sent.append(Sent(next(self._ids), chat, form=form, **content))
        return self.sent[-1].wire


def _failure(fault, request):
    if fault == HANG_UP:
        request.transport.close()
    if not isinstance(fault, Refusal):
        return web.Response(status=502, text=f"<h1>No route to {request.url}</h1>")
    parameters = {"parameters": {"retry_after": fault.retry_after}} if fault.retry_after else {}
    body = {"ok": False, "error_code": fault.status, "description": fault.description.format(url=request.url)}
    return web.json_response(body | parameters, status=fault.status)


def _text(form):
    if not form.get("text", "").strip():
        raise Refusal(400, "Bad Request: message text is empty")
    if len(form["text"].encode("utf-16-le")) > 2 * 4096:
        raise Refusal(400, "Bad Request: message is too long")
    return form["text"]


def _buttons(form):
    rows = json.loads(form.get("reply_markup", "{}")).get("inline_keyboard", ())
    buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
    if any(len(data.encode()) > 64 for data in buttons.values()):
        raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
    return buttons


def _chat(id_):
    return {"id": id_, "type": "private" if id_ > 0 else "supergroup"}


def _user(id_):
    return {"id": id_, "is_bot": False, "first_name": f"User {id_}"}
