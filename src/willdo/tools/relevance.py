"""Whether a request is about a tool. A match in search is too little: "read" would bring up the mail."""

from willdo.tools.search import gist
from willdo.tools.tool import Tool
from willdo.tools.words import terms

# Words that any request or parameter may hold, whatever it is about.
_VAGUE = """
    get give show tell find list make use set see say know new now one good day time thing given
    id name number type value data text result
"""
# Words that come up in talk of anything. One of them is chance, and two are a hint.
_EVERYDAY = """
    actually add ago answer anymore article ask back best call change chat check come correct create current
    delete discuss draft earlier feed feel fetch file fix follow forward go help history include information
    instead instruction keep last latest learn longer look mention mind more most move much myself net note
    online open other out over part people person plan put question read receive recent remove reply report
    request research review run said save score search send short site source start take talk task teach
    think thread today told try turn two update user visit watch way week word work write wrong wrote year
    yesterday yourself
"""


class Relevance:
    def __init__(self) -> None:
        self._vague = frozenset(terms(_VAGUE))
        self._everyday = frozenset(terms(_EVERYDAY))

    def topic(self, text: str) -> frozenset[str]:
        return frozenset(terms(gist(text))) - self._vague

    def points_at(self, topic: frozenset[str], tool: Tool) -> bool:
        shared = topic & self.topic(f"{tool.name} {tool.keywords or tool.description}")
        return len(shared) > 1 or bool(shared - self._everyday)
